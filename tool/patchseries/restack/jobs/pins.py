"""Which pins a move concerns, and how images leave a pin that others stay on: by forking it, or joining another."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count

from patchseries.disk.threads import in_parallel
from patchseries.errors import SeriesError, UsageError
from patchseries.model.packages.metadata import normalized
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import pin_of
from patchseries.model.pins import Pin, pin_named
from patchseries.model.series_file import checked_name
from patchseries.repo.repository import Repository
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.parked import readable
from patchseries.restack.step import Step
from patchseries.upstream.kinds import resolve
from patchseries.upstream.spelling import Source, parse_source


def sources_by_pin(workspace: Workspace, spellings: Sequence[str], images: Sequence[str]) -> dict[str, Source]:
    """By the name of each pin that is to move, its new source. A package's name means its pin in each of `images`."""
    repo = workspace.repo
    pins_of = {image: repo.pins_of(image) for image in images}
    for image, pins in pins_of.items():
        pins |= {pin_of(name): repo.pin(pin_of(name)) for name in repo.parked(image) if pin_of(name) in repo.pins}
    wanted: dict[str, Source] = {}
    for source in map(parse_source, spellings):
        found = {}
        for image, pins in pins_of.items():
            with suppress(SeriesError):
                pin = pin_named(source.name, pins, image)
                found[pin.name] = pin
        if not found:  # with images, this raises the error for the first of them
            pin = pin_named(source.name, pins_of[images[0]], images[0]) if images else pin_named(source.name, repo.pins)
            found[pin.name] = pin
        for name, pin in found.items():
            if name in wanted:
                raise UsageError(f"--to names the pin {name} twice", hint="give each pin one new source")
            wanted[name] = source._replace(name=pin.package)
    for image, pins in pins_of.items():
        if not pins:
            workspace.reporter.warn(f"{image} has no patch, so it has no pin to move")
        elif wanted.keys().isdisjoint(pins):
            raise UsageError(
                f"{image} uses none of the pins that --to names", hint=f"leave it out; it uses {', '.join(pins)}"
            )
    return wanted


def resolve_targets(workspace: Workspace, sources: Mapping[str, Source], platform: str | None) -> dict[str, Pin]:
    """By the name of each pin that is to move, what it is to become."""
    access, previous = workspace.access, {name: workspace.repo.pin(name) for name in sources}

    def target(name: str) -> Pin:
        pin = resolve(access, sources[name], base=workspace.start, platform=platform, previous=previous[name])
        return replace(pin, name=name, history=previous[name].history)

    return dict(zip(sources, in_parallel(target, sources), strict=True))


def pin_to_join(target: Pin, pins: Iterable[Pin]) -> str | None:
    """The name of the first of `pins` that already has the same content."""
    same = (pin for pin in pins if normalized(pin.package) == normalized(target.package))
    return next((pin.name for pin in same if pin.is_same_upstream(target)), None)


def fork_pin(repo: Repository, name: str, images: Sequence[str]) -> Pin:
    """Give these images one pin of their own, named after the first, with copies of their patches."""
    taken = {*repo.pins, *map(pin_of, repo.patch_files())}
    fork = checked_name("a pin", _first_free(lambda suffix: f"{name}-{images[0]}{suffix}", taken.__contains__))
    repo.pins[fork] = replace(repo.pin(name), name=fork)
    new_names = {patch: fork + patch.removeprefix(name) for patch in _patches_of(repo, name, images)}
    for patch, new_name in new_names.items():
        repo.write_patch(new_name, repo.patch_bytes(patch))
    relist(repo, images, new_names)
    return repo.pins[fork]


def join_pin(repo: Repository, name: str, joined: str, images: Sequence[str], steps: Sequence[Step]) -> dict[str, str]:
    """Put these images on the pin `joined`, with their patches as `steps` carried them. Gives the patches' new names.

    A patch that `joined` already has is shared, not copied. One that has no step keeps its content.
    """
    images = [image for image in images if image in repo.users_of(name)]
    available = [patch for patch in repo.patch_files() if pin_of(patch) == joined]
    new_names: dict[str, str | None] = {}
    for patch in _patches_of(repo, name, images):
        own = [step for step in steps if step.patch.name == patch]
        carried = own[0].carried.patch if own else None
        if own and carried is None:
            new_names[patch] = None
            continue
        data = render_patch(carried) if carried and carried != own[0].patch else repo.patch_bytes(patch)
        wanted = joined + patch.removeprefix(name)
        candidates = sorted(available, key=lambda other: other != wanted)
        if equal := next((other for other in candidates if _is_equal(repo, other, data, own)), None):
            available.remove(equal)
            new_names[patch] = equal
            continue
        if repo.has_patch(wanted):
            wanted = free_patch_name(repo, wanted, next(image for image in images if image in repo.users_of(patch)))
        repo.write_patch(wanted, data)
        new_names[patch] = wanted
    relist(repo, images, new_names)
    return {patch: new_name for patch, new_name in new_names.items() if new_name}


def free_patch_name(repo: Repository, taken: str, image: str) -> str:
    """A name for the image's own form of the patch `taken`: `NAME-IMAGE.patch`, numbered if need be."""
    stem, extension = posixpath.splitext(taken)
    return _first_free(lambda suffix: f"{stem}-{image}{suffix}{extension}", repo.has_patch)


def remove_if_unused(repo: Repository, name: str) -> bool:
    """Remove the pin if no series and no file under patches/ needs it."""
    if repo.users_of(name) or any(pin_of(patch) == name for patch in repo.patch_files()):
        return False
    del repo.pins[name]
    return True


def _is_equal(repo: Repository, stored: str, data: bytes, steps: Sequence[Step]) -> bool:
    """Whether a stored patch has the same header as a carried one, and the same effect in each of its series."""
    if repo.patch_bytes(stored) == data:
        return True
    other, carried = readable(repo, stored), steps[0].carried.patch if steps else None
    if (
        not carried
        or not other
        or other.header.strip() != carried.header.strip()
        or set(other.paths) != set(carried.paths)
    ):
        return False
    attempts = ((step.new.attempt(other, only_once=True), step) for step in steps)
    return all(not attempt.errors and attempt.changes == step.carried.changes for attempt, step in attempts)


def _patches_of(repo: Repository, pin: str, images: Sequence[str]) -> list[str]:
    names = (name for image in images for name in (*repo.series(image).patches, *repo.parked(image)))
    return [name for name in dict.fromkeys(names) if pin_of(name) == pin]


def relist(repo: Repository, images: Sequence[str], new_names: Mapping[str, str | None]) -> None:
    """Rename or, for None, remove patches in these series alone; delete the files that no series names any more."""
    for image in images:
        series = repo.series(image)
        for patch in new_names.keys() & series.patches_and_parked:
            series.rename(patch, new_name) if (new_name := new_names[patch]) else series.remove(patch)
        repo.write_series(image, series)
    for patch in new_names.keys() - repo.used_patches():
        repo.write_patch(patch, None)


def _first_free(name_with: Callable[[str], str], is_taken: Callable[[str], bool]) -> str:
    """The first name, with no suffix or with -2, -3 and so on, that is not taken."""
    names = map(name_with, chain([""], (f"-{number}" for number in count(2))))
    return next(name for name in names if not is_taken(name))
