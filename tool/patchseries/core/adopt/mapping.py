"""Which file of which pin a foreign path means."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from patchseries.core.trees.paths import checked_path, is_metadata, parents
from patchseries.core.trees.tree import Patched
from patchseries.errors import SeriesError, abridged

_TEST_OR_DOC = re.compile(
    r"(^|/)(tests?|docs?|examples?|benchmarks?|\.github|\.buildkite)/|\.(md|rst)$|(^|/)test_[^/]*$|_test\.py$"
)
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cu|cuh|h|hpp|inl|hip|rs|cmake)$|(^|/)CMakeLists\.txt$")
_HOLDS_PACKAGES = re.compile(r"python|src|lib|\w+-packages|.+-\d[\w.]*")
_DEEPEST_GUESSED_PREFIX = 2


class Target(NamedTuple):
    pin: str
    path: str


class Unshipped(Exception):
    """No pinned tree has the path."""

    def __init__(self, path: str, *, in_package: bool, in_shipped_folder: bool = False) -> None:
        self.path = path
        self.in_package = in_package
        self.is_test_or_doc = bool(_TEST_OR_DOC.search(path)) and not (in_shipped_folder and path.endswith(".py"))
        self.is_compiled = bool(_COMPILED_SOURCE.search(path))


class Mapper:
    """Maps the paths of one patch. Map those that exist first: new files follow their example."""

    def __init__(self, trees: Mapping[str, Patched], label: str, directory: str | None = None) -> None:
        self._trees, self._label, self._directory = trees, label, directory
        self._examples: list[tuple[str, Target]] = []

    def existing(self, names: Sequence[str], fits: Callable[[Target], bool], *, must_fit: bool = False) -> Target:
        """`names` are spellings of one file, the likeliest first. `fits` decides between files of one name."""
        for name in names:
            whole, loose = self._matches(name)
            found = whole or loose
            fitting = [target for target in found if fits(target)] if len(found) > 1 or not whole else found
            if not fitting and not _TEST_OR_DOC.search(name) and not must_fit:
                fitting = _shallowest(found)  # so that the error can say why it does not apply
            if len(fitting) > 1:
                raise self._question(name, fitting)
            if fitting:
                self._examples.append((name, fitting[0]))
                return fitting[0]
        inside = self._in_packages(names[0], self._trees)
        is_shipped = any(target.path.rpartition("/")[0] in self._folders[target.pin] for target in inside)
        raise Unshipped(names[0], in_package=bool(inside), in_shipped_folder=is_shipped)

    def new(self, name: str) -> Target:
        pins = {target.pin for _, target in self._examples} or self._trees.keys()
        if self._directory:
            found = self._in_packages(f"{self._directory}/{name}", pins)
        else:
            found = self._like_examples(name) or self._by_folders(name, pins)
        if len(found) > 1:
            raise self._question(name, found)
        if found:
            return found[0]._replace(path=checked_path(found[0].path, self._label))
        missing = Unshipped(name, in_package=False)
        if self._examples or missing.is_test_or_doc or missing.is_compiled:
            raise missing
        raise SeriesError(
            f"{self._label}: nothing says where the new file {name} belongs",
            hint="pass --directory with the folder that its path starts from, such as the package's",
        )

    def _matches(self, name: str) -> tuple[list[Target], list[Target]]:
        """The longest tree paths that `name` ends with, and the tree paths that end with `name`."""
        name = f"{self._directory}/{name}" if self._directory else name
        same_name = [
            Target(pin, path)
            for pin, tree in self._trees.items()
            for path in tree.entries
            if path.endswith(name.rpartition("/")[2]) and not is_metadata(path)
        ]
        whole = [x for x in same_name if name == x.path or ("/" in x.path and name.endswith(f"/{x.path}"))]
        whole = [x for x in whole if not _TEST_OR_DOC.search(name.removesuffix(x.path))]
        longest = max((len(target.path) for target in whole), default=0)
        loose = [target for target in same_name if target.path.endswith(f"/{name}")]
        return [] if loose and longest < len(name) else [x for x in whole if len(x.path) == longest], loose

    def _in_packages(self, name: str, pins: Container[str]) -> list[Target]:
        """`name`, from the part on that is a top folder of a tree."""
        tails = self._tails(name)
        return [
            Target(pin, inside[-1])
            for pin, folders in self._folders.items()
            if pin in pins and (inside := [x for x in tails if "/" in x and x.partition("/")[0] in folders])
        ]

    def _tails(self, name: str) -> list[str]:
        """`name`, whole and without each run of folders that packages are known to stand in."""
        parts = name.split("/")
        cuts = {example.removesuffix(target.path) for example, target in self._examples}
        return [
            "/".join(parts[start:])
            for start in range(len(parts))
            if not start or _HOLDS_PACKAGES.fullmatch(parts[start - 1]) or "/".join([*parts[:start], ""]) in cuts
        ]

    def _like_examples(self, name: str) -> list[Target]:
        """What was cut from and put before the other paths, if this one then lands in a folder that exists."""
        found = set()
        for example, target in self._examples:
            shared = min(example, target.path, key=len)
            cut, prefix = example.removesuffix(shared), target.path.removesuffix(shared)
            path = prefix + name.removeprefix(cut)
            if name.startswith(cut) and path.rpartition("/")[0] in self._folders[target.pin]:
                found.add(Target(target.pin, path))
        return sorted(found)

    def _by_folders(self, name: str, pins: Container[str]) -> list[Target]:
        """Where the most of its folders exist already."""
        scored: dict[Target, int] = {}
        for pin, folders in ((pin, each) for pin, each in self._folders.items() if pin in pins):
            prefixes = [f"{x}/" for x in folders if x.count("/") < _DEEPEST_GUESSED_PREFIX and not is_metadata(x)]
            is_test = _TEST_OR_DOC.search(name.partition("/")[0] + "/")
            tails = [("", tail) for tail in self._tails(name)]
            for prefix, tail in tails[:1] if is_test else [*tails, *((prefix, name) for prefix in prefixes)]:
                path = prefix + tail
                known = sum(folder in folders for folder in parents(path)) - prefix.count("/")
                is_example = any(x.path == prefix + y and x.pin == pin for y, x in self._examples) and prefix
                if known or is_example:
                    scored[Target(pin, path)] = 4 * known + 2 * bool(is_example) + (not prefix)
        best = [target for target, score in scored.items() if score == max(scored.values())]
        return _shallowest(best)

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        return {pin: tree.pristine.folders.union(*map(parents, tree.changes)) for pin, tree in self._trees.items()}

    def _question(self, name: str, targets: list[Target]) -> SeriesError:
        pins = {target.pin for target in targets}
        return SeriesError(
            f"{self._label}: {name} could be any of {len(targets)} files",
            details=abridged([f"{target.path} (pin {target.pin})" for target in targets]),
            hint="choose with --pin PIN"
            if len(pins) > 1
            else f"choose with --directory, such as --directory {targets[0].path.removesuffix(name).rstrip('/')}; "
            "-p strips leading folders",
        )


def _shallowest(targets: list[Target]) -> list[Target]:
    least = min((target.path.count("/") for target in targets), default=0)
    return [target for target in targets if target.path.count("/") == least]
