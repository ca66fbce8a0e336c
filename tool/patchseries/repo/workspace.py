"""A repository, and the means to reach its upstream: the first argument of every command."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.disk.threads import in_parallel
from patchseries.disk.transaction import Transaction, is_held, is_interrupted, locked, recover
from patchseries.errors import AlreadyFinished, ConflictWaits, Problems, SeriesError, UsageError, abridged
from patchseries.model.patch.values import Patch
from patchseries.model.pins import PINS_FILE, Pin
from patchseries.model.series_file import checked_image_name
from patchseries.repo.repository import Repository, find_root
from patchseries.reporter import Reporter

if TYPE_CHECKING:
    from patchseries.model.stack import Stack
    from patchseries.upstream.access import Access
    from patchseries.upstream.cached_tree import CachedTree

WAITING_MOVE = "vendor/.series/waiting-move"
RESOLVER_TRY = "vendor/.series/resolver-try"
"""It exists from the start of a resolver's try until that is taken or undone."""
END_THE_MOVE = "end it with `series refresh --continue`, --skip or --abort"
_MOST_STACKS_KEPT = 64


class Workspace:
    """Opens the repository that holds `start`. Paths that commands are given are relative to `start`."""

    def __init__(
        self,
        start: str | os.PathLike[str] = ".",
        *,
        offline: bool = False,
        index_url: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        answers: str | os.PathLike[str] | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        self.start = Path(start).resolve()
        self.root = find_root(self.start)
        self.repo = Repository(self.root)
        self.answers = answers
        """The file that keeps remembered answers, if it is not the usual one."""
        self.reporter = reporter or Reporter()
        self._offline, self._index_url, self._cache_dir = offline, index_url, Path(cache_dir) if cache_dir else None
        self._trees: dict[tuple[str, ...], CachedTree] = {}
        self._stacks: dict[tuple[object, ...], tuple[Stack, dict[str, list[SeriesError]]]] = {}

    @cached_property
    def access(self) -> Access:
        from patchseries.upstream.access import Access

        return Access(
            self.root,
            self.reporter,
            offline=self._offline,
            index_url=self._index_url,
            cache_dir=self._cache_dir,
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Hold the repository's lock to read. Changes made to `repo` inside are dropped at the end."""
        with self._holding(shared=not is_interrupted(str(self.root))):
            yield

    @contextmanager
    def writing(
        self, *, during_move: bool = False, once: object = None, undoing: bool = False
    ) -> Iterator[Transaction]:
        """Hold the repository's lock to write. Changes to `repo` and the transaction are saved together, or not at all.

        Nothing is saved if a repository file that was read, or a file about to be replaced, has changed meanwhile.

        `once` identifies a job that would do more if it ran twice, as `pop` would after a kill. `undoing` is for
        the one job that may start from what a resolver's unfinished try has left.
        """
        job = repr(once) if once else ""
        with self._holding(shared=False, undoing=undoing) as finished, Transaction(str(self.root), job) as transaction:
            is_repeat = job and finished == job
            if (is_repeat or not during_move) and self.repo.read(WAITING_MOVE) is not None:
                raise ConflictWaits("a pin move waits at a conflict", hint=END_THE_MOVE)
            if is_repeat:
                raise AlreadyFinished("that was this same command, so nothing is left to do")
            yield transaction
            self._require_linked_patches_apply()
            self.repo.save(transaction)

    @contextmanager
    def _holding(self, *, shared: bool, undoing: bool = False) -> Iterator[str | None]:
        """Take the lock and read the repository anew. Gives the interrupted job that was finished first, if any."""
        with locked(str(self.root), self.reporter, shared=shared):
            try:
                finished = None if shared else recover(str(self.root), self.reporter, confined=True)
                if not undoing and (record := self.root / RESOLVER_TRY).exists() and not is_held(str(record)):
                    raise SeriesError(
                        "a resolver's try was cut off, and may have changed any patch or its vendor folder",
                        hint="`series refresh --continue` undoes it, and keeps it aside",
                        code="try-cut-off",
                    )
                self.repo.reload()
                yield finished
            finally:
                self.repo.reload()
                if "access" in vars(self):
                    self.access.release()

    def _require_linked_patches_apply(self) -> None:
        """Refuse if a patch that changes through a symlink no longer applies under its other name."""
        for name in self.repo.patches_changed_through_links():
            for image in self.repo.images_using(name):
                if errors := self.failing_patches(image).get(name):
                    hint = f"a symlink makes patches/{name} one file with a patch that changes; replace it with a copy"
                    raise Problems(errors, hint=hint)

    def image(self, named: str | None) -> str:
        """The image that was named, else the one whose vendor folder holds `start`, else the only one."""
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

    def pins_used_by(self, images: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(name for image in images for name in self.repo.pins_of(self.image(image))))

    def note_new_image(self, image: str) -> None:
        """Tell the user that an image is being started, since its name may be a typing error."""
        from difflib import get_close_matches

        checked_image_name(image)
        close = get_close_matches(image, self.repo.images(), n=1, cutoff=0.88)
        doubt = f" (or did you mean {close[0]}?)" if close else ""
        self.reporter.note(f"starting the new image {image}{doubt}; describe it in a # comment atop series/{image}")

    def tree(self, pin: Pin) -> CachedTree:
        """The pin's pristine files, which are fetched and checked as they are read."""
        from patchseries.upstream.kinds import open_tree

        key = tuple(pin.content)
        if key not in self._trees:
            self._trees[key] = open_tree(self.access, pin)
        return self._trees[key]

    def forget_tree(self, pin: Pin) -> None:
        """Free the memory that holds the files read from this pin."""
        self._trees.pop(tuple(pin.content), None)
        self._stacks.clear()

    def pristine(self, pins: dict[str, Pin], patches: Iterable[Patch] = ()) -> Stack:
        """The pins' trees, with the files that `patches` touch fetched and checked."""
        from patchseries.model.stack import Stack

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
        stack = self._attempt(image, count)[0]
        if errors := [
            SeriesError(
                f"{PINS_FILE}: the digest of {path} is not that of {pin.label}",
                hint="if the pin was edited on purpose, run `series pin sync`",
                code="digest-mismatch",
            )
            for name, pin in stack.pins.items()
            for path, digest in pin.files.items()
            if (entry := stack.trees[name].pristine.entries.get(path)) and entry.digest != digest
        ]:
            raise Problems(errors)
        if failures := self.failing_patches(image, count):
            for name, own in failures.items():
                own[-1].details += self.affected_images(name)
                if not own[-1].hints:
                    own[-1].hints.append(
                        f"`series pop -a -s {image}`, then `series push -f -s {image} {shlex.quote(name)}`, applies "
                        f"the hunks that match; make the other changes by hand, and run `series refresh {image}`"
                    )
            raise Problems([error for own in failures.values() for error in own])
        return stack

    def failing_patches(self, image: str, count: int | None = None) -> dict[str, list[SeriesError]]:
        """The errors of each of the image's first `count` patches that does not apply."""
        return {name: [error.copy() for error in errors] for name, errors in self._attempt(image, count)[1].items()}

    def _attempt(self, image: str, count: int | None) -> tuple[Stack, dict[str, list[SeriesError]]]:
        """Apply the first `count` patches, and give the stack and each patch's errors. Equal series share them."""
        patches = [self.repo.patch(name) for name in self.repo.series(image).patches[:count]]
        pins = self.repo.pins_of(image)
        # The repository gives one object for one content, and a kept stack holds its patches, so ids are safe.
        key = (*map(id, patches), *((name, *pin.content) for name, pin in pins.items()))
        found = self._stacks.pop(key, None) or self.pristine(pins, patches).attempt(patches)
        self._stacks[key] = found
        if len(self._stacks) > _MOST_STACKS_KEPT:
            self._stacks.pop(next(iter(self._stacks)), None)
        return found[0]._replace(pins=pins), found[1]

    def affected_images(self, name: str) -> list[str]:
        """For a failing patch that several images share, a line that says where it fails."""
        failing: list[str] = []
        applying: list[str] = []
        with suppress(SeriesError):  # another image's fault must not hide this one's
            for image in self.repo.images_using(name):
                with suppress(SeriesError):
                    (failing if name in self._attempt(image, None)[1] else applying).append(image)
        if len(failing) + len(applying) < 2:
            return []
        spared = f"; it applies in {', '.join(abridged(applying))}" if applying else ""
        return [f"the patch is shared: it fails in {', '.join(abridged(failing))}{spared}"]
