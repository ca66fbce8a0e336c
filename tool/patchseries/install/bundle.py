"""A series with all that applying it needs: parsed hunks and the digests of the files they touch."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from patchseries.model.patch.apply import creates_file
from patchseries.model.patch.values import FileDiff, Hunk, Patch


class Package(NamedTuple):
    """A series' patches for one pin."""

    name: str
    version: str
    files: dict[str, str]
    """The digest of each upstream file that they touch."""
    patches: list[Patch]

    def pristine_digests(self) -> dict[str, str | None]:
        """The pinned digest of each touched path; None where upstream has no such file."""
        return {path: self.files.get(path) for patch in self.patches for path in patch.paths}

    def unlisted_paths(self) -> list[str]:
        """Upstream files that a patch changes but whose digest the pin lacks."""
        is_new: dict[str, bool] = {}
        for diff in (diff for patch in self.patches for diff in patch.diffs):
            for path in diff.paths:
                is_new.setdefault(path, path != diff.old_path or creates_file(diff))
        return [path for path, new in is_new.items() if not new and path not in self.files]

    def without(self, names: Collection[str]) -> Package:
        """The package less these patches. The line numbers of the rest are not corrected; `leave_out` does that."""
        return self._replace(patches=[patch for patch in self.patches if patch.name not in names])


class Bundle(NamedTuple):
    """One series, ready to apply without its repository. A pyz holds one or more."""

    image: str
    packages: list[Package]
    series: list[str]
    """The name of every patch, in order."""
    left_out: list[str]
    """The patches that are not to be applied. They stay in `packages`, since later hunks are placed by them."""
    prebuilt_modules: dict[str, list[str]]
    """For each patch whose header says so, the globs of the prebuilt modules that would bypass it."""

    def leaving_out(self, without: Iterable[str], until: str | None) -> Bundle:
        """The bundle with the patches that `--without` and `--until` name added to `left_out`."""
        if not without and until is None:
            return self
        from patchseries.model.patch.leave_out import names_left_out

        names = {*self.left_out, *names_left_out(self.image, self.series, without, until)}
        return self._replace(left_out=[name for name in self.series if name in names])

    def wanted_packages(self) -> list[Package]:
        """The packages with only the patches that are to be applied; one that has none is dropped."""
        return [kept for package in self.packages if (kept := package.without(self.left_out)).patches]


def bytes_as_text(data: bytes) -> str:
    """How `json.dumps` is to write the lines of hunks, so that `package_from_json` gets the same bytes back."""
    return data.decode("latin-1")


def package_from_json(row: list[Any]) -> Package:
    def diff(old: str | None, new: str | None, hunks: list[Any], executable: bool | None) -> FileDiff:
        parsed = (Hunk(int(start), tuple(line.encode("latin-1") for line in lines)) for start, lines, _ in hunks)
        return FileDiff(old, new, tuple(parsed), executable)

    name, version, files, patches = row
    parsed = [Patch(patch, b"", tuple(diff(*fields) for fields in diffs)) for patch, _, diffs in patches]
    return Package(name, version, dict(files), parsed)


def dump_bundles(bundles: list[Bundle]) -> str:
    """A patch that several of them list is stored once, and their packages name it."""
    patches = {patch.name: patch for bundle in bundles for package in bundle.packages for patch in package.patches}
    rows = [
        (image, [(*package[:-1], [patch.name for patch in package.patches]) for package in packages], *rest)
        for image, packages, *rest in bundles
    ]
    return json.dumps([patches, rows], default=bytes_as_text, sort_keys=True)


def load_bundles(text: str) -> list[Bundle]:
    patches, rows = json.loads(text)
    return [
        Bundle(image, [package_from_json([*pin, map(patches.get, names)]) for *pin, names in packages], *rest)
        for image, packages, *rest in rows
    ]
