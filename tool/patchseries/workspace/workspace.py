"""A repository, and the means to reach its upstream: the first argument of every command."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.core.formats.pins import PINS_FILE, Pin
from patchseries.core.patch.model import Patch
from patchseries.errors import AlreadyFinished, ConflictWaits, Problems, SeriesError, UsageError
from patchseries.outside.repository import Repository, find_root
from patchseries.outside.threads import in_parallel
from patchseries.outside.transaction import Transaction, is_interrupted, locked, recover
from patchseries.reporter import Reporter

if TYPE_CHECKING:
    from patchseries.core.trees.stack import Stack
    from patchseries.sources.access import Access
    from patchseries.sources.cached_tree import CachedTree

WAITING_MOVE = "vendor/.series/waiting-move"
END_THE_MOVE = "end it with `series refresh --continue`, --skip or --abort"


class Workspace:
    """Opens the repository that holds `start`. Paths that commands are given are relative to `start`."""

    def __init__(
        self,
        start: str | os.PathLike[str] = ".",
        *,
        offline: bool = False,
        index_url: str | None = None,
        cache_dir: Path | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        self.start = Path(start).resolve()
        self.root = find_root(self.start)
        self.repo = Repository(self.root)
        self.reporter = reporter or Reporter()
        self._offline, self._index_url, self._cache_dir = offline, index_url, cache_dir
        self._trees: dict[tuple[str, ...], CachedTree] = {}

    @cached_property
    def access(self) -> Access:
        from patchseries.sources.access import Access

        return Access(
            self.root,
            self.reporter,
            offline=self._offline,
            index_url=self._index_url,
            cache_dir=self._cache_dir,
            pinned_sources=lambda: [pin.source for pin in self.repo.pins.values() if pin.source],
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Whatever is changed in `repo` meanwhile is forgotten."""
        with self._holding(shared=not is_interrupted(str(self.root))):
            yield

    @contextmanager
    def writing(self, *, during_move: bool = False, once: object = None) -> Iterator[Transaction]:
        """What is changed in `repo` and in the transaction is saved together, or not at all.

        `once` identifies a job that would do more if it ran twice, as `pop` would after a kill.
        """
        job = repr(once) if once else ""
        with self._holding(shared=False) as finished, Transaction(str(self.root), job) as transaction:
            is_repeat = job and finished == job
            if (is_repeat or not during_move) and self.repo.read(WAITING_MOVE) is not None:
                raise ConflictWaits("a pin move waits at a conflict", hint=END_THE_MOVE)
            if is_repeat:
                raise AlreadyFinished("that was this same command, so nothing is left to do")
            yield transaction
            self.repo.save(transaction)

    @contextmanager
    def _holding(self, *, shared: bool) -> Iterator[str | None]:
        with locked(str(self.root), self.reporter, shared=shared):
            try:
                yield None if shared else recover(str(self.root), self.reporter, confined=True)
            finally:
                self.repo.forget_changes()

    def image(self, named: str | None) -> str:
        """The image that was named, else the one whose vendor folder this is, else the only one."""
        images = self.repo.images()
        inside = self.start.relative_to(self.root).parts
        if named is None and len(inside) > 1 and inside[0] == "vendor":
            named = inside[1]
        if named is None and len(images) != 1:
            raise UsageError(
                "which image?" if images else "this repository has no image yet",
                hint=f"pass -s IMAGE with one of {', '.join(images)}; or run this inside vendor/IMAGE"
                if images
                else "start one with `series new -s IMAGE NAME`",
            )
        image = images[0] if named is None else named.rstrip("/")
        self.repo.series(image)
        return image

    def note_new_image(self, image: str) -> None:
        """A mistyped name must not start an image unnoticed."""
        from difflib import get_close_matches

        close = get_close_matches(image, self.repo.images(), n=1, cutoff=0.88)
        doubt = f" (or did you mean {close[0]}?)" if close else ""
        self.reporter.note(f"starting the new image {image}{doubt}; describe it in a # comment atop series/{image}")

    def tree(self, pin: Pin) -> CachedTree:
        from patchseries.sources.kinds import open_tree

        key = tuple(pin.content)
        if key not in self._trees:
            self._trees[key] = open_tree(self.access, pin)
        return self._trees[key]

    def forget_tree(self, pin: Pin) -> None:
        """Free the memory of what was read from it."""
        self._trees.pop(tuple(pin.content), None)

    def pristine(self, pins: dict[str, Pin], patches: Iterable[Patch] = ()) -> Stack:
        """The pins' trees, with the files that `patches` touch fetched and checked."""
        from patchseries.core.trees.stack import Stack

        paths = [(patch.pin, path) for patch in patches for path in patch.paths]
        _ = self.access  # made here, not once in each thread

        def open_one(pin: Pin) -> CachedTree:
            tree = self.tree(pin)
            touched = [path for name, path in paths if name == pin.name and path in tree.entries]
            # What the files table lists was compared across wheels when it was listed.
            tree.require_same_everywhere(path for path in touched if path not in pin.files)
            tree.load(touched)
            return tree

        return Stack.pristine(pins, dict(zip(pins, in_parallel(open_one, pins.values()), strict=True)))

    def stack(self, image: str, count: int | None = None) -> Stack:
        """The image with its first `count` patches applied; all of them by default."""
        patches = [self.repo.patch(name) for name in self.repo.series(image).patches[:count]]
        stack = self.pristine(self.repo.pins_of(image), patches)
        if errors := [
            SeriesError(
                f"{PINS_FILE}: the digest of {path} is not that of {pin.label}",
                hint="if the pin was edited on purpose, run `series pin sync`",
            )
            for name, pin in stack.pins.items()
            for path, digest in pin.files.items()
            if (entry := stack.trees[name].pristine.entries.get(path)) and entry.digest != digest
        ]:
            raise Problems(errors)
        return stack.push(patches)
