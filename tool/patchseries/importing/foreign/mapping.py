"""Which file of which pin each name in a foreign diff means.

The names of one diff start from one folder, its root. The root is settled once, by the files that the diff changes,
and new files follow it. A second root is allowed only for another package, or for data that a wheel moves.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from patchseries.errors import SeriesError, abridged
from patchseries.importing.foreign.spelling import BACKUP_SUFFIX
from patchseries.importing.foreign.unshipped import Unshipped, is_test_or_doc, outside_packages
from patchseries.model.paths import checked_path, is_metadata, parents
from patchseries.model.tree import Patched

SITE_ROOT = "."
"""The --directory that says that the names start from site-packages itself."""

_HOLDS_PACKAGES = re.compile(r"python|src|lib|\w+-packages|.+-\d[\w.]*")
_RUN_AT_STARTUP = re.compile(r"[^/]+\.pth|(site|user)customize\.py")
_BUILD_SCRIPTS = ("setup.py", "conftest.py", "noxfile.py")

Spellings = tuple[str, ...]
"""The names under which a diff knows one file."""


class Target(NamedTuple):
    pin: str
    path: str


Fits = Callable[[Target], bool]
"""Whether a file's content is what the diff expects."""


class Root(NamedTuple):
    """Turns a name into a path in the pin's tree: `cut` is taken off its start, or `prefix` is put before it."""

    pin: str
    cut: str = ""
    prefix: str = ""

    def target(self, name: str) -> Target:
        return Target(self.pin, self.prefix + name.removeprefix(self.cut))


_Matches = dict[Root, dict[Spellings, list[Target]]]


class Mapper:
    """Maps the names of one diff. Call `settle` first."""

    def __init__(
        self, trees: Mapping[str, Patched], label: str, directory: str | None = None, *, packages_only: bool = False
    ) -> None:
        """With `packages_only`, a new module beside the packages is unshipped, unless Python runs it at startup."""
        self._trees, self._label, self._packages_only = trees, label, packages_only
        self._is_site_rooted = directory == SITE_ROOT
        self._directory = f"{directory}/" if directory and not self._is_site_rooted else ""
        self._roots: list[Root] = []
        self._found: dict[Spellings, list[Target]] = {}
        self._created: list[str] = []
        self._doubts: dict[str, list[Target]] = {}

    @cached_property
    def folders(self) -> dict[str, set[str]]:
        """Each pin's folders."""
        return {pin: tree.pristine.folders.union(*map(parents, tree.changes)) for pin, tree in self._trees.items()}

    def settle(self, changed: Mapping[Spellings, Fits], created: Iterable[str], *, scattered: bool = False) -> None:
        """Find the roots. If the files are `scattered`, as in an overlay, each may have a root of its own."""
        self._created = [self._directory + name for name in created]
        names = [*self._created, *(self._directory + spellings[0] for spellings in changed)]
        is_anchored = any(map(self._in_packages, names))
        matches = self._matches(changed)
        while eligible := {
            root: files
            for root, files in matches.items()
            if self._is_plausible(root, matches, changed, is_anchored=is_anchored, scattered=scattered)
        }:
            best = self._best_roots(eligible, changed)
            settled = {spellings for root in best for spellings in matches[root]}
            for spellings in settled:
                targets = sorted({target for root in best for target in matches[root].get(spellings, ())})
                fitting = [target for target in targets if changed[spellings](target)] if targets[1:] else []
                self._found[spellings] = fitting if fitting and len(best) == 1 else targets
            self._roots += best
            matches = {
                root: rest
                for root, files in matches.items()
                if (rest := {spellings: found for spellings, found in files.items() if spellings not in settled})
            }
        if not self._roots:
            self._settle_by_folders()

    def existing(self, spellings: Spellings) -> Target:
        """The file that a diff changes. Raises `Unshipped`, or an error that asks which of several is meant."""
        name = self._directory + spellings[0]
        if found := self._found.get(spellings):
            return self._only(spellings[0], found)
        if any(map(is_metadata, name.split("/")[:-1])):
            raise Unshipped(spellings[0], "metadata")
        inside = self._in_packages(name) or [root.target(name) for root in self._roots[:1] if self._is_package(root)]
        if not inside:
            raise self._outside(spellings[0])
        # A module is missed if the package ships its folder, or the folder of tests or benchmarks that it lies in.
        is_module = name.endswith(".py") and any(
            folder in self.folders[target.pin] and (depth == 0 or is_test_or_doc(f"{folder}/"))
            for target in inside
            for depth, folder in enumerate(parents(target.path))
        )
        raise Unshipped(spellings[0], "test-or-doc" if is_test_or_doc(name) and not is_module else "missing")

    def new(self, name: str) -> Target:
        """Where a new file belongs. Raises like `existing`."""
        full = self._directory + name
        if any(map(is_metadata, full.split("/")[:-1])):
            raise Unshipped(name, "metadata")
        if found := self._doubts.get(full) or self._under_roots(full):
            target = self._only(name, found)
            return target._replace(path=checked_path(target.path, self._label))
        missing = self._outside(name)
        if self._roots or missing.kind != "outside":
            raise missing
        raise SeriesError(
            f"{self._label}: nothing says where the new file {name} belongs",
            hint="pass --directory with the folder that its path starts from, such as the package's, "
            "or `.` for site-packages itself; -p strips leading folders",
            code="path-in-doubt",
        )

    def _outside(self, name: str) -> Unshipped:
        """Classify a file that no root puts in a package. One that may still be a package's is never a mere test."""
        may_be_shipped = is_test_or_doc(name) and self._passes_through_package(name)
        return Unshipped(name, "outside") if may_be_shipped else outside_packages(name)

    def _passes_through_package(self, name: str) -> bool:
        """Whether `name` leads through unknown folders into a package's own, as `patched/demo/sub/new.py` does."""
        parts = name.split("/")[:-1]
        # Above a root, a folder with the package's name is its checkout.
        known = max((root.cut.count("/") for root in self._roots if name.startswith(root.cut)), default=0)
        return any(
            parts[start] in folders and not is_test_or_doc("/".join([*parts[:start], ""]))
            for start in range(max(known, 1), len(parts))
            for folders in self.folders.values()
        )

    def _matches(self, changed: Iterable[Spellings]) -> _Matches:
        """Every root under which one of the names is that of a file."""
        by_name: dict[str, list[Target]] = {}
        for pin, tree in self._trees.items():
            for path in tree.entries:
                if not is_metadata(path):
                    by_name.setdefault(path.rpartition("/")[2], []).append(Target(pin, path))
        matches: _Matches = {}
        for spellings in changed:
            is_found = False
            for name in (self._directory + spelling for spelling in spellings):
                if is_found and BACKUP_SUFFIX.search(name):
                    break
                for target in by_name.get(name.rpartition("/")[2], ()):
                    if root := self._root_between(name, target):
                        matches.setdefault(root, {}).setdefault(spellings, []).append(target)
                        is_found = True
        return matches

    def _root_between(self, name: str, target: Target) -> Root | None:
        """The root that turns `name` into the target's path, if there is a likely one."""
        if name == target.path:
            return Root(target.pin)
        if self._is_site_rooted:
            return None
        if target.path.endswith(f"/{name}"):
            return Root(target.pin, prefix=target.path.removesuffix(name))
        if not name.endswith(f"/{target.path}"):
            return None
        cut = name.removesuffix(target.path)
        is_likely = cut.endswith("-packages/") or ("/" in target.path and not is_test_or_doc(cut))
        return Root(target.pin, cut) if is_likely else None

    def _is_plausible(
        self, root: Root, matches: _Matches, fits: Mapping[Spellings, Fits], *, is_anchored: bool, scattered: bool
    ) -> bool:
        """Whether the diff's names may start from `root`. `is_anchored` says that one spells out a package's folder."""
        files = matches[root]
        sources = [spellings for spellings in files if not is_test_or_doc(spellings[0])]

        def is_borne_out() -> bool:
            return any(fits[spellings](files[spellings][0]) for spellings in sources)

        if not root.prefix:
            is_second = any(other.pin == root.pin and not other.prefix for other in self._roots)
            return not is_second or self._holds_packages(root.cut) or is_borne_out()
        if scattered:
            return any(fits[spellings](targets[0]) for spellings, targets in files.items())
        if any(self._is_moved_data(root, spellings[0]) for spellings in sources):
            return True
        spelled_out = (spellings for other in matches if not other.prefix for spellings in matches[other])
        return not self._roots and all(x in files for x in spelled_out) and (not is_anchored or is_borne_out())

    def _best_roots(self, eligible: _Matches, fits: Mapping[Spellings, Fits]) -> list[Root]:
        """The root that explains the most files, or the several between which nothing decides."""

        def rank(root: Root) -> tuple[int, bool, int, int]:
            sources = sum(not is_test_or_doc(spellings[0]) for spellings in eligible[root])
            return sources, not root.prefix and not root.cut, len(eligible[root]), -len(root.cut)

        def fitting(root: Root) -> int:
            return sum(any(map(fits[spellings], targets)) for spellings, targets in eligible[root].items())

        best = _highest(eligible, rank)
        if len(best) > 1:
            best = _highest(best, fitting)
            if not fitting(best[0]):  # any will do, so that the error can say why the diff does not apply
                return _highest(best, lambda root: -root.prefix.count("/"))[:1]
        return [root for root in best if eligible[root].keys() & eligible[best[0]].keys()]

    def _settle_by_folders(self) -> None:
        """With only new files to go by, the root is where the most of their folders exist."""
        roots: list[Root] = []
        for name in self._created:
            inside = self._in_packages(name)
            if len(inside) > 1:
                self._doubts[name] = inside
            roots += [Root(target.pin, name.removesuffix(target.path)) for target in inside]
        self._roots = [root for root in roots if not _is_above(root, roots)]
        for name in self._created if not self._roots else ():
            cut, _, last = name.rpartition("/")
            cut = "" if self._is_site_rooted or not cut else f"{cut}/"
            is_in_site = self._is_site_rooted or cut.endswith("-packages/")
            if is_in_site or (_RUN_AT_STARTUP.fullmatch(last) and self._holds_packages(cut)):
                patched = [pin for pin, tree in self._trees.items() if tree.changes]
                self._roots += [Root(pin, cut) for pin in patched or self._trees]
        if self._roots:
            return
        names = [name for name in self._created if "/" in name and not is_test_or_doc(name)]
        tops = {name.partition("/")[0] for name in names}
        roots = [
            Root(pin, prefix=f"{parent}/")
            for pin, folders in self.folders.items()
            for parent in sorted({x.rpartition("/")[0] for x in folders if x.rpartition("/")[2] in tops})
            if parent and not is_metadata(parent)
        ]
        # In `new/demo/x.py`, a folder of the package that is named `new` proves nothing, unless it holds a `demo`.
        for name in filter(self._passes_through_package, names):
            roots = [root for root in roots if self._known_folders(root, name) > 1]
        self._roots = _highest(roots, lambda root: sum(self._known_folders(root, name) for name in names))
        if len(self._roots) > 1:
            self._doubts = {name: [root.target(name) for root in self._roots] for name in self._created}

    def _under_roots(self, name: str) -> list[Target]:
        """The places that the settled roots give a new file."""
        prefixed = [root for root in self._roots if root.prefix]
        if known := [root for root in prefixed if self._known_folders(root, name)]:
            return [root.target(name) for root in _highest(known, lambda root: self._known_folders(root, name))]
        in_package = [root.target(name) for root in prefixed[:1] if self._is_package(root)]
        if inside := self._in_packages(name):
            return in_package + inside  # both at once is a doubled folder, and so a question
        plain = [root for root in self._roots if not root.prefix and name.startswith(root.cut)]
        if not plain:
            # Beside a repository's moved data lies much that the wheel does not have.
            whole = [x for x in prefixed if not any(self._is_moved_data(x, names[0]) for names in self._found)]
            return in_package or [root.target(name) for root in whole[:1] if not is_test_or_doc(name)]
        if beside := [root.target(name) for root in plain if self._belongs_beside_packages(root, name)]:
            return beside[:1] if self._found else sorted(set(beside))
        rest = name.removeprefix(plain[0].cut)
        data_roots = [
            Root(pin, prefix=f"{folder}/")
            for pin in sorted({root.pin for root in plain})
            for folder in sorted(self.folders[pin])
            if folder.count("/") == 1 and not is_test_or_doc(rest)
        ]
        return [root.target(rest) for root in data_roots if self._is_moved_data(root, rest)]

    def _belongs_beside_packages(self, root: Root, name: str) -> bool:
        """Whether a new file that lies in no pinned package is one for site-packages itself."""
        path = root.target(name).path
        if self._is_site_rooted or root.cut.endswith("-packages/") or _RUN_AT_STARTUP.fullmatch(path):
            return True
        top, slash, _ = path.partition("/")
        is_module = f"{root.cut}{top}/__init__.py" in self._created if slash else path.endswith(".py")
        return is_module and not (self._packages_only or is_test_or_doc(path) or path in _BUILD_SCRIPTS)

    def _in_packages(self, name: str) -> list[Target]:
        """`name` from a package's folder on, if only a root's folders or the usual holders of packages come first."""
        parts = name.split("/")
        roots = [
            Root(pin, cut)
            for start in range(len(parts) - 1)
            for cut in ["".join(f"{part}/" for part in parts[:start])]
            for pin, folders in self.folders.items()
            if parts[start] in folders and (self._holds_packages(cut) or any(x.cut == cut for x in self._roots))
        ]
        roots = [root for root in roots if root in self._roots or not _is_above(root, self._roots)]
        cuts = {root.cut for root in self._roots if not root.prefix}
        best = _highest(roots, lambda x: (x in self._roots, x.cut in cuts, self._known_folders(x, name)))
        return [root.target(name) for root in best]

    def _holds_packages(self, cut: str) -> bool:
        """Whether packages are usually found right under these folders, as under `python/` or in their checkout."""
        last = cut.rstrip("/").rpartition("/")[2]
        if self._is_site_rooted or self._directory:
            return not cut
        return not cut or bool(_HOLDS_PACKAGES.fullmatch(last)) or any(last in x for x in self.folders.values())

    def _known_folders(self, root: Root, name: str) -> int:
        """How many of the folders in `name` exist under the root."""
        return sum(x in self.folders[root.pin] for x in parents(root.target(name).path)) - root.prefix.count("/")

    def _is_package(self, root: Root) -> bool:
        """Whether the root is a Python package's own folder, so that every name under it lies in that package."""
        has_init = f"{root.prefix}__init__.py" in self._trees[root.pin].entries
        return bool(root.prefix) and (root.prefix.count("/") == 1 or has_init)

    def _is_moved_data(self, root: Root, name: str) -> bool:
        """Whether `name` may be from a repository's folder such as `csrc/` that the wheel has in `PACKAGE/data/`."""
        is_data = "/" in name and not name.endswith(".py") and not self._is_package(root)
        return is_data and root.prefix + name.partition("/")[0] in self.folders[root.pin]

    def _only(self, name: str, targets: Sequence[Target]) -> Target:
        """The one target, or an error that asks which of them `name` means."""
        if len(targets) == 1:
            return targets[0]
        folders = [x.path.removesuffix(name).rstrip("/") or SITE_ROOT for x in targets if x.path.endswith(name)]
        if len({target.pin for target in targets}) > 1:
            hint = "choose with --pin PIN"
        elif len(folders) > 1:
            hint = f"choose with --directory, such as --directory {shlex.quote(folders[0])}; -p strips leading folders"
        else:
            hint = "say how many leading folders to strip with -p, and add `--directory .`; or correct the names"
        raise SeriesError(
            f"{self._label}: {name} could be any of {len(targets)} files",
            details=abridged([f"{target.path} (pin {target.pin})" for target in targets]),
            hint=hint,
            code="path-in-doubt",
        )


def _is_above(root: Root, others: Iterable[Root]) -> bool:
    """Whether another root of the pin lies under this one: then a checkout with the package's name was taken for it."""
    return any(x.pin == root.pin and x.cut != root.cut and x.cut.startswith(root.cut) for x in others)


def _highest(roots: Iterable[Root], score: Callable[[Root], int | tuple[int, ...]]) -> list[Root]:
    """The roots that share the highest score."""
    scores = {root: value if isinstance(value := score(root), tuple) else (value,) for root in roots}
    best = max(scores.values(), default=())
    return [root for root, value in scores.items() if value == best]
