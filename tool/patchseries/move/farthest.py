"""Find the newest releases to which pins can move with no conflict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product

from packaging.specifiers import SpecifierSet

from patchseries.analysis.lint import unmet_requirements
from patchseries.errors import UsageError
from patchseries.model.finding import Finding, note
from patchseries.model.pins import Pin
from patchseries.move.newer_releases import newer_versions, release_to_try, try_move
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.pins import resolve_targets
from patchseries.restack.tester import Tester
from patchseries.restack.waiting.state import MoveState
from patchseries.upstream.spelling import Source


def farthest_clean(
    workspace: Workspace,
    sources: Mapping[str, Source],
    template: MoveState,
    platform: str | None,
    tester: Tester | None,
) -> tuple[dict[str, Pin], list[Finding]]:
    """The targets of the farthest move that needs no hands, and a note for each pin that could not go all the way.

    The first pin goes as far as it can, then the second, and so on; a pin that cannot move has no target. Releases of
    these pins that require other versions of each other are not combined. `template` gives the move's options.
    """
    repo = workspace.repo
    if other := next((source for source in sources.values() if source.kind != "release"), None):
        raise UsageError(
            f"--as-far-as-clean chooses among releases on an index, and `{other}` is none",
            hint="give --to a package's name, with a range of versions if you like",
        )
    pins = {name: repo.pin(name) for name in sources}
    versions = {
        name: list(SpecifierSet(source.specifier).filter(newer_versions(workspace, pins[name])))[::-1]
        for name, source in sources.items()
    }

    @cache
    def preview(name: str, version: str) -> Pin:
        workspace.reporter.note(f"trying {pins[name].package} {version}")
        return release_to_try(workspace, pins[name], version)

    @cache
    def merges_alone(name: str, version: str) -> bool:
        alone = template._replace(targets={name: preview(name, version)}, quick=True)
        stopped = try_move(workspace, alone, tester).rebase.conflicts
        # A test may pass only once the other pins have moved too.
        return all(conflict.code == "test-failed" for step in stopped for conflict in step.carried.conflicts)

    def clashes(chosen: Mapping[str, str]) -> set[tuple[str, str]]:
        moved = [preview(name, chosen[name]) if name in chosen else pin for name, pin in pins.items()]
        return {(pin.name, needed.name) for pin, _, needed in unmet_requirements(workspace, moved)}

    tolerated = clashes({})
    for combination in product(*([*newer, ""] for newer in versions.values())):
        chosen = {name: version for name, version in zip(pins, combination, strict=True) if version}
        if chosen and all(merges_alone(*each) for each in chosen.items()) and clashes(chosen) <= tolerated:
            exact = {name: sources[name]._replace(specifier=f"=={version}") for name, version in chosen.items()}
            targets = resolve_targets(workspace, exact, platform)
            if not try_move(workspace, template._replace(targets=targets), tester).rebase.conflicts:
                return targets, _shortfalls(pins, versions, chosen, bool(tester))
    return {}, _shortfalls(pins, versions, {}, bool(tester))


def _shortfalls(
    pins: Mapping[str, Pin], versions: Mapping[str, Sequence[str]], chosen: Mapping[str, str], is_tested: bool
) -> list[Finding]:
    """A note for each pin that stops short of its newest release, or does not move."""
    notes, flags = {}, "--dry-run" + " --test" * is_tested
    for name, newest_first in versions.items():
        beyond = newest_first[: newest_first.index(chosen[name])] if name in chosen else newest_first
        if beyond:
            where = f"stops at {chosen[name]}" if name in chosen else f"stays at {pins[name].version}"
            notes[name] = f"{name} {where}; `series refresh --to {name}=={beyond[-1]} {flags}` shows why"
        elif name not in chosen:
            notes[name] = f"{name} stays at {pins[name].version}: there is no newer release to try"
    return [note("stopped-short", text, pin=name) for name, text in notes.items()]
