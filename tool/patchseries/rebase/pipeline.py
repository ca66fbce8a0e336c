"""Decide what becomes of each edit: strategies propose, vetoes strike, and one rule accepts or stops.

A new strategy or veto is one function, and one entry in a list here. Its name appears in `--explain`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from patchseries.rebase.decision import Decision, Proposal, Stop
from patchseries.rebase.diagnosis import MOST_MARKED_PLACES
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.search.candidates import kinship, support
from patchseries.rebase.search.successors import successor_places
from patchseries.rebase.search.trees import code_at
from patchseries.rebase.strategies import by_lines, by_syntax
from patchseries.rebase.task import Task, joint_task
from patchseries.rebase.thresholds import Thresholds
from patchseries.rebase.vetoes import additions, copies, exits, repeats, rewrites, same_fix, surroundings, together

Strategy = Callable[[Task], Proposal | None]
Veto = Callable[[Task, Proposal], Iterable[Stop]]
JointVeto = Callable[[Sequence[Decision]], Iterable[tuple[int, Stop]]]

IN_ITS_FILE: tuple[Strategy, ...] = (
    by_lines.exact_match,
    by_lines.named_line,
    by_lines.lines_in_its_file,
    by_syntax.syntax_in_its_file,
)
"""The strategies, surest first. A --move answer has these tried again in the file that it names."""

ELSEWHERE: tuple[Strategy, ...] = (
    by_lines.lines_in_any_file,
    by_lines.lines_with_the_other_edits,
    by_syntax.syntax_where_lines_led,
)
"""The strategies for an edit that those have not settled."""

VETOES: tuple[Veto, ...] = (
    rewrites.operation_changed,
    rewrites.branches_exchanged,
    rewrites.position_changed,
    copies.copied_in_its_function,
    rewrites.name_given_up,
    additions.same_name_added,
    rewrites.unsafe_wrap,
    rewrites.added_at_the_edge,
    additions.same_number_taken,
    additions.same_feature_added,
    additions.result_above_changed,
    additions.order_of_items_matters,
    additions.order_of_parameters_matters,
    additions.order_of_fields_matters,
    additions.order_of_statements_matters,
    additions.anchor_lost,
    surroundings.holder_changed,
    surroundings.wrapped_alike,
    surroundings.nesting_changed,
    exits.exit_leaves_other_code,
    repeats.upstream_adds_it_too,
    repeats.reads_as_patched,
    rewrites.syntax_disagrees,
    copies.copied_to_another_block,
    copies.copied_elsewhere,
    copies.removed_lines_moved,
)
"""Every proposal meets all of these. The first that objects gives the reason."""

JOINT_VETOES: tuple[JointVeto, ...] = (
    same_fix.same_fix_twice,
    together.same_lines,
    together.move_broken,
    together.ends_parted,
    together.exit_between,
    together.variable_parted,
)
"""These see the accepted proposals of a whole patch, and name by its index each edit that must stop."""


def _decide(tasks: Sequence[Task], strategies: Sequence[Strategy]) -> None:
    """The rule. The first proposal that no veto strikes is accepted.

    Without one the edit stops, and the reason that is reported is the last one that names a place.
    """
    for strategy in strategies:
        for task in tasks:
            if task.verdict.stop and (proposal := strategy(task)):
                proposal = _vetted(task, proposal._replace(strategy=strategy.__name__))
                task.trace.append(proposal)
                if not proposal.stop or proposal.stop.places:
                    task.verdict = proposal


def _vetted(task: Task, proposal: Proposal) -> Proposal:
    # A veto compares the two releases, so in a file that upstream left alone it would parse and find nothing.
    if proposal.stop or (proposal.landings and proposal.places[0].code is task.origin.code):
        return proposal
    return next((_struck(proposal, veto.__name__, stop) for veto in VETOES for stop in veto(task, proposal)), proposal)


def _struck(proposal: Proposal, veto: str, stop: Stop) -> Proposal:
    if not stop.places:
        stop = stop._replace(places=tuple(place.changed() for place in proposal.places), is_located=True)
    return proposal._replace(stop=stop, veto=veto)


def decide_file(tasks: Sequence[Task], redirects: Sequence[Redirect]) -> list[Decision]:
    """Decide on the edits to one file. `redirects` are the --move answers about it."""
    _decide(tasks, IN_ITS_FILE)
    by_file = [redirect for redirect in redirects if not redirect.old_line]
    # Where only some of a file's code left it, a redirect is about that code, not about what stayed.
    is_about_all = not any(task.verdict.stop for task in tasks) or any(x.new == x.old for x in by_file)
    for task in tasks:
        by_line = [redirect for redirect in redirects if redirect.old_line == task.origin.line]
        _decide_as_told(task, by_line or (by_file if is_about_all or task.verdict.stop else []))
    untold = [task for task in tasks if not task.verdict.redirects]
    _decide(untold, ELSEWHERE)
    for task in untold:
        _forget_strangers(task)
        _offer_successors(task, by_file)
    return [each for _, run in groupby(tasks, _scope_if_changed) for each in _apart_or_as_one(list(run))]


def decide_patch(decisions: Sequence[Decision]) -> list[Decision]:
    """Stop the edits that were each accepted, and still do not go together."""
    decided = list(decisions)
    for veto in JOINT_VETOES:
        for index, stop in veto(decisions):
            if not (decision := decided[index]).stop:
                verdict = _struck(decision.verdict, veto.__name__, stop)
                trace = tuple(verdict if each is decision.verdict else each for each in decision.trace)
                decided[index] = decision._replace(verdict=verdict, trace=trace)
    return decided


def _decide_as_told(task: Task, redirects: Sequence[Redirect]) -> None:
    """Make the edit in each named file that it fits at all, whatever was decided at home."""
    told = {
        redirect: replace(task, home=code, exact_shift=None, redirect=redirect)
        for redirect in redirects
        if (code := code_at(task.trees.new, redirect.new))
    }
    _decide(list(told.values()), IN_ITS_FILE)
    task.trace += [proposal for each in told.values() for proposal in each.trace]
    fitting = {
        redirect: each.decision
        for redirect, each in told.items()
        if not each.verdict.stop
        or any(support(task.origin, place) >= Thresholds.plausible_support for place in each.decision.doubts)
    }
    if not fitting:
        return
    landings = tuple(landing for each in fitting.values() for landing in each.landings)
    if stops := [each.stop for each in fitting.values() if each.stop]:
        # Every named place gets markers, so that none is left unpatched in silence.
        places = (*(place for stop in stops for place in stop.places), *(landing.place for landing in landings))
        verdict = Proposal(stop=stops[0]._replace(places=places))
    else:
        verdict = max(fitting.values(), key=lambda each: len(each.landings)).verdict._replace(landings=landings)
    task.verdict = verdict._replace(strategy="as_told", redirects=tuple(fitting), evidence=())
    task.trace.append(task.verdict)


def _forget_strangers(task: Task) -> None:
    """For an edit that stops: many unrelated files that half match it only share boilerplate, such as a logger."""
    origin, places = task.origin, task.decision.doubts
    if len(codes := {place.code for place in places}) <= MOST_MARKED_PLACES or task.decision.is_located:
        return
    strangers = {code for code in codes if kinship(origin.code, code) < Thresholds.related_file} - {task.home}
    namesakes = {x for x in places if origin.scope and x.scope[-1:] == origin.scope[-1:]}
    kept = [x for x in places if x.intact or x.code not in strangers or x in namesakes]
    if len(kept) < len(places):
        task.verdict = Proposal(stop=task.doubt(*kept), strategy="without_strangers")
        task.trace.append(task.verdict)


def _offer_successors(task: Task, redirects: Sequence[Redirect]) -> None:
    """For an edit that stops: add the files that may have taken its code over, or keep to the one that was named."""
    if not (stop := task.verdict.stop) or stop.is_located:
        return
    known = {place.code for place in stop.places}
    heirs = [x for x in successor_places(task.origin, task.trees, Thresholds.related_file) if x.code not in known]
    places = [*stop.places, *heirs]
    named = tuple(redirect for redirect in redirects if any(place.code.path == redirect.new for place in places))
    if named:
        places = [place for place in places if any(place.code.path == redirect.new for redirect in named)]
    if heirs or named:
        task.verdict = Proposal(stop=task.doubt(*places), redirects=named, strategy="files_that_took_over")
        task.trace.append(task.verdict)


def _scope_if_changed(task: Task) -> object:
    return task.home is not task.origin.code and task.origin.scope


def _apart_or_as_one(tasks: Sequence[Task]) -> list[Decision]:
    """Try a definition's edits as one where they fail one by one, as the two halves of a wrap do."""
    apart = [task.decision for task in tasks]
    is_at_home = all(landing.place.code is tasks[0].home for each in apart for landing in each.landings)
    is_open = any(each.stop for each in apart) or any(together.same_lines(apart))
    is_copied = any(each.stop and each.verdict.veto and each.stop.code == "several-places" for each in apart)
    if len(tasks) == 1 or not is_open or not is_at_home or is_copied or any(each.redirects for each in apart):
        return apart
    joint = joint_task(tasks)
    joint.trace += [proposal for task in tasks for proposal in task.trace]
    earlier = len(joint.trace)
    _decide([joint], [by_syntax.syntax_in_its_file])
    if not joint.verdict.stop:
        return [joint.decision]
    as_one = f"with the definition's {len(tasks)} edits as one"
    tasks[-1].trace += [each._replace(strategy=f"{each.strategy}, {as_one}") for each in joint.trace[earlier:]]
    return [task.decision for task in tasks]
