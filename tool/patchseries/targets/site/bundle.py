"""A series with all that applying it needs: parsed hunks and the digests of the files they touch."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from patchseries.core.patch.apply import creates_file
from patchseries.core.patch.model import FileDiff, Hunk, Patch


class Package(NamedTuple):
    name: str
    version: str
    files: dict[str, str]
    patches: list[Patch]

    def pristine_digests(self) -> dict[str, str | None]:
        """For each touched path, what upstream has there."""
        return {path: self.files.get(path) for patch in self.patches for path in patch.paths}

    def unlisted_paths(self) -> list[str]:
        """Upstream files that a patch changes but whose digest the pin lacks."""
        is_new: dict[str, bool] = {}
        for diff in (diff for patch in self.patches for diff in patch.diffs):
            for path in diff.paths:
                is_new.setdefault(path, path != diff.old_path or creates_file(diff))
        return [path for path, new in is_new.items() if not new and path not in self.files]


class Bundle(NamedTuple):
    image: str
    packages: list[Package]


def dump_bundle(bundle: Bundle) -> str:
    return json.dumps(bundle, default=lambda data: data.decode("latin-1"), sort_keys=True)


def load_bundle(text: str) -> Bundle:
    def diff(old: str | None, new: str | None, hunks: list[Any], executable: bool | None) -> FileDiff:
        parsed = (Hunk(start, tuple(line.encode("latin-1") for line in lines)) for start, lines, _ in hunks)
        return FileDiff(old, new, tuple(parsed), executable)

    def package(name: str, version: str, files: dict[str, str], patches: list[Any]) -> Package:
        parsed = [Patch(patch, b"", tuple(diff(*row) for row in diffs)) for patch, _, diffs in patches]
        return Package(name, version, files, parsed)

    image, packages = json.loads(text)
    return Bundle(image, [package(*row) for row in packages])
