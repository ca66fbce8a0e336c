"""What a person may decide at a conflict, and a resolver may not."""

from __future__ import annotations

import os
import re

from patchseries.errors import SeriesError, abridged
from patchseries.model.patch.proof_field import command_of
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import Changes, File, Patch
from patchseries.model.paths import parents
from patchseries.model.tree import Patched
from patchseries.rebase.carry import carry
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.plan import Plan
from patchseries.restack.step import Step
from patchseries.restack.waiting.state import MoveState

_SILENCER = re.compile(rb"^\+.*(?:#\s*ty\s*:\s*ignore|\bno_type_check\b)", re.MULTILINE)


def require_nothing_overruled(patch: Patch, result: Patch | None, tree: Patched, changes: Changes) -> None:
    """Refuse a resolver's answer that takes a decision which is a person's."""

    def silencers(each: Patch) -> int:
        return len(_SILENCER.findall(render_diffs(each.diffs)))

    if not result:
        raise SeriesError("nothing is left of the patch, and only a person may drop one", code="resolver-failed")
    wiped = [path for path, file in changes.items() if _has_text(tree.get(path)) and not _has_text(file)]
    if wiped and all(diff.old_path in (None, diff.new_path) for diff in patch.diffs):
        message = "the answer deletes or empties a file, which the patch never did, and only a person may"
        raise SeriesError(message, details=abridged(wiped), code="resolver-failed")
    if silencers(result) > silencers(patch):
        message = "the answer silences the type checker with `ty: ignore` or `no_type_check`, as only a person may"
        raise SeriesError(message, code="resolver-failed")


def require_later_patches_kept(plan: Plan, answered: Step) -> None:
    """Refuse a resolver's answer that does a later patch's work, so that this would be dropped as upstream's."""
    steps = [step for step in plan.rebase.every_step if step.image == answered.image]
    for step in steps[[step.patch.name for step in steps].index(answered.patch.name) + 1 :]:
        if step.carried.outcome == "upstream" and step.patch.pin == answered.patch.pin:
            without = answered.new.with_changes(plan.rebase.carrier.merged(answered).changes)
            # Its header may be what says that upstream has it.
            is_there, was_there = (carry(step.patch, step.old, x).outcome == "upstream" for x in (step.new, without))
            if is_there and not was_there:
                message = f"the answer makes the changes of {step.patch.name}, and only a person may drop that patch"
                raise SeriesError(message, code="resolver-failed")


def require_tests_kept(workspace: Workspace, state: MoveState, changed: set[str]) -> None:
    """Ends the run, since files outside the vendor folder are not put back, and would judge the next try too."""
    patches = (patch for image in state.moving_images(workspace.repo) for patch in workspace.repo.patches(image))
    words = {word for patch in patches for word in re.findall(r"[\w./-]+", command_of(patch) or "")}
    named = set(map(os.path.normpath, words))
    # A test may import any Python file, such as a conftest.py.
    tests = sorted(x for x in changed if x.endswith(".py") or not named.isdisjoint([x, *parents(x)]))
    if tests := [path for path in tests if not path.startswith("vendor/")]:
        raise SeriesError(
            "a file that a Test-Command may read was changed while the resolver ran",
            details=abridged(tests),
            hint="restore it, or check the change; then run `series refresh --continue --test --resolver ...`",
            code="changed-while-waiting",
        )


def _has_text(file: File | None) -> bool:
    return bool(file and file.data.strip())
