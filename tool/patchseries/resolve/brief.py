"""`series resolve --brief`: gather all that a person or a program needs to settle the waiting patch."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence

from patchseries.conflicts.markers import Origin
from patchseries.languages.lines import Keys
from patchseries.model.finding import notes_in
from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import to_bytes, to_text
from patchseries.rebase.code import Place
from patchseries.rebase.conflict import Conflict
from patchseries.rebase.decision import Decision
from patchseries.rebase.diagnosis import likely_places
from patchseries.rebase.search.successors import counterpart
from patchseries.rebase.search.trees import Trees, code_at
from patchseries.repo.workspace import Workspace
from patchseries.resolve import excerpts, leads
from patchseries.resolve.brief_markdown import BRIEF_FOLDER, FIRST_PAGE, brief_pages, how_to_answer
from patchseries.resolve.brief_values import Brief, BrokenLine, Site
from patchseries.resolve.excerpts import Excerpt
from patchseries.resolve.resolve import BlockText, texts_of_blocks
from patchseries.restack.history import upstreams_reasons
from patchseries.restack.step import Request, Step
from patchseries.restack.waiting.finish_or_wait import plan_move
from patchseries.restack.waiting.state import Stop
from patchseries.restack.waiting.stop import FINDING_CODES, open_blocks, waiting_stop, without_blocks
from patchseries.results import to_json

BRIEF_MARKDOWN = f"{BRIEF_FOLDER}/{FIRST_PAGE}"
BRIEF_JSON = f"{BRIEF_FOLDER}/brief.json"
"""Where `brief` leaves its two forms, from the repository's root."""


def brief(workspace: Workspace, *, failure: str = "") -> Brief:
    """Describe the waiting patch, and leave both forms of that in vendor/.series/brief/.

    `failure` is shown as the reason why the previous try failed.
    """
    with workspace.writing(during_move=True) as transaction:
        state, stop = waiting_stop(workspace)
        image, name = state.waits_at
        step = plan_move(workspace, state, Request()).rebase.steps[name]
        workspace.repo.forget_changes()
        explained, history_notes = upstreams_reasons(workspace.access, [step])
        sites = list(
            _sites(step, explained.get(name, step.carried.conflicts), _blocks_by_origin(workspace, image, stop))
        )
        broken = [
            BrokenLine(x, excerpts.named_in(x.reason, step.new)) for x in stop.unmarked if x.code in FINDING_CODES
        ]
        carried = step.carried.changes if step.is_answered else without_blocks(stop.draft, step.new)
        decisions = () if step.is_answered else step.carried.decisions  # an answer has been through the checks
        done = Brief(
            name,
            state.folder,
            stop.labels,
            to_text(step.patch.header).strip(),
            to_text(render_diffs(diff_changes(step.new.get, carried))),
            notes_in(step.carried.notes),
            sites,
            broken,
            how_to_answer(sites, broken),
            failure,
            tuple(notes_in(history_notes)),
            leads.unbound_names(decisions, step.old, step.old.apply(step.patch), step.new.with_changes(carried)),
        )
        folder = workspace.root / BRIEF_FOLDER
        files = {folder / page: text for page, text in brief_pages(done).items()}
        files[workspace.root / BRIEF_JSON] = json.dumps(to_json(done), indent=2) + "\n"
        for stale in set(folder.glob("*.md")) - files.keys():
            transaction.delete(str(stale), keep=str(folder))
        for path, text in files.items():
            transaction.write(str(path), to_bytes(text))
        return done


def _blocks_by_origin(workspace: Workspace, image: str, stop: Stop) -> dict[Origin, list[BlockText]]:
    found: dict[Origin, list[BlockText]] = {}
    for path, (file, blocks) in open_blocks(workspace, image, stop).items():
        for placed, text in zip(blocks, texts_of_blocks(stop, path, file, blocks), strict=True):
            old_path, line = stop.draft.origins.get(placed.block.key, [(path, None)])[0]
            found.setdefault((old_path, line), []).append(text)
    return found


def _sites(step: Step, explained: Sequence[Conflict], blocks: dict[Origin, list[BlockText]]) -> Iterator[Site]:
    decided: dict[Origin, Decision] = {(x.origin.code.path, x.origin.line): x for x in step.carried.decisions}
    groups: dict[tuple[str, Keys | int | None], list[Conflict]] = {}
    for conflict in (x for x in explained if x.code not in FINDING_CODES):
        each = decided.get((conflict.path, conflict.line))
        groups.setdefault((conflict.path, each and (each.origin.scope or each.origin.line)), []).append(conflict)
    trees, patched = Trees(step.old, step.new), step.old.apply(step.patch)
    told: list[Excerpt] = []
    for (path, _), conflicts in groups.items():
        own = [block for x in conflicts for block in blocks.pop((path, x.line), ())]
        decisions = [decided[path, x.line] for x in conflicts if (path, x.line) in decided]
        if not decisions:
            yield Site(path, conflicts, own)
            continue
        origin = decisions[0].origin
        found = excerpts.definition(origin.code, origin.scope, origin.start)
        whole = found or excerpts.surroundings(origin)
        ours, new = (excerpts.in_other_version(origin, whole, code_at(tree, path)) for tree in (patched, step.new))
        old = excerpts.excerpt(whole, origin.scope if found else ())
        if not origin.scope and (code := code_at(patched, path)):  # the two must span the same stretch
            old = excerpts.excerpt(counterpart(whole, code)[0])
        elsewhere = _beyond(_elsewhere(decisions, None if new else found, trees), [new])
        related = _beyond(leads.changed_definitions(own, trees), [new, *elsewhere, *told])
        told += related
        yield Site(path, conflicts, own, old, ours, new, elsewhere, related)
    yield from (Site(path, [], own) for (path, _), own in blocks.items())


def _elsewhere(decisions: Sequence[Decision], gone: Place | None, trees: Trees) -> Iterator[Excerpt]:
    """The places that the rebase weighed, then looser guesses, which it would never act on."""
    yield from (excerpts.around(place) for each in decisions for place in likely_places(each))
    yield from (heir for each in decisions for heir in excerpts.heirs(each.origin, trees))
    if gone:
        scope = decisions[0].origin.scope
        yield from excerpts.definitions_named(to_text(scope[-1]), trees.new) or leads.successors(gone, scope, trees)


def _beyond(found: Iterable[Excerpt], shown: Sequence[Excerpt | None]) -> tuple[Excerpt, ...]:
    """Each once, less those that start within one that is shown already."""
    rows = {(x.path, x.line + row) for x in shown if x for row in range(len(x.lines))}
    return tuple({(x.path, x.line): x for x in found if (x.path, x.line) not in rows}.values())
