"""What was edited in installed packages since a series was applied: the pyz's `diff`."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass

from patchseries.install.bundle import Bundle, Package
from patchseries.install.layers import plan_with
from patchseries.install.locate import Site
from patchseries.install.package import Installed
from patchseries.install.survey import Survey, locked_site
from patchseries.model.packages.metadata import record_hashes, record_paths
from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import Changes, digest_of, to_text
from patchseries.model.paths import is_litter, is_metadata
from patchseries.reporter import Reporter


@dataclass(frozen=True)
class Differences:
    image: str
    diff: str
    files: list[str]
    """The files that `diff` covers."""
    others: dict[str, str]
    """Each other file that is `changed`, `missing` or `new`. Its earlier text is not at hand, or it is binary."""


def differences(bundle: Bundle, site: Site, reporter: Reporter) -> Differences:
    """A diff of the edited files whose earlier text is known, and the names of the others."""
    diff, files = b"", []
    others: dict[str, str] = {}
    with locked_site(site, reporter, writing=False):
        survey = Survey(bundle, site)
        packages = {found: package for package, found in survey.targets}
        for found in survey.packages:
            expected = _known_files(bundle, packages.get(found), found)
            own = _changed_files(found, packages.get(found), reporter)
            expected |= {path: None for path, state in own.items() if state == "new" and not _is_link(found, path)}
            edited = {path: found.current(path) for path, file in expected.items() if found.current(path) != file}
            binary = [path for path in edited if any(x and b"\0" in x.data for x in (edited[path], expected[path]))]
            edited = {path: file for path, file in edited.items() if path not in binary}
            diff += render_diffs(diff_changes(expected.get, edited))
            files += sorted(edited)
            others |= {path: state for path, state in own.items() if path not in expected or path in binary}
    return Differences(bundle.image, to_text(diff), files, dict(sorted(others.items())))


def _is_link(found: Installed, path: str) -> bool:
    return os.path.islink(os.path.join(found.root, path))


def _known_files(bundle: Bundle, package: Package | None, found: Installed) -> Changes:
    """The files as `apply` left them. They are made again from the series, and kept if the receipt agrees."""
    if package is None or found.receipt is None or not (layer := found.layer_of(bundle.image)):
        return {}
    plan = plan_with(found, found.layers, bundle._replace(left_out=layer.left_out), package, on_top=False)
    return {
        path: file
        for path, file in plan.changes.items()
        if path in found.receipt.after and found.receipt.after[path] == digest_of(file)
    }


def _changed_files(found: Installed, package: Package | None, reporter: Reporter) -> dict[str, str]:
    """The files that differ from RECORD or from the receipt, and those in the package's folders that neither lists."""
    record = found.install.record or b""
    hashes: dict[str, tuple[str, str | None]] = {}
    is_listed = found.root == found.install.site and bool(record)
    if is_listed:
        listed = record_hashes(record)
        hashes |= {path: listed[path] for path in listed if not is_metadata(path) and not path.startswith(("..", "/"))}
    else:
        reporter.warn(f"no RECORD lists the files in {found.root}, so only those of the series were compared")
    pinned = package.pristine_digests() if package and not is_listed else {}
    for path, digest in (pinned | (found.receipt.after if found.receipt else {})).items():
        hashes[path] = "sha256", digest
    states = {}
    for path, (algorithm, digest) in hashes.items():
        if not path.endswith(".pyc") and (now := _hash_of(os.path.join(found.root, path), algorithm)) != digest:
            may_call_guard = now and path.endswith("/__init__.py") and not _is_link(found, path)
            if may_call_guard and found.current_digest(path) == digest:
                continue
            states[path] = "missing" if now is None else "new" if digest is None else "changed"
    if is_listed:
        known = {*record_paths(record), *hashes}
        # A namespace folder is shared with other packages, whose files are not new.
        for folder in {path.rpartition("/")[0] for path in hashes if path.count("/") == 1 and "/__init__." in path}:
            for parent, _, names in os.walk(os.path.join(found.root, folder)):
                paths = (os.path.relpath(os.path.join(parent, name), found.root) for name in names)
                states |= {path: "new" for path in paths if path not in known and not is_litter(path)}
    return states


def _hash_of(path: str, algorithm: str) -> str | None:
    """A file's digest, or None if it is missing. It is read in pieces, since compiled libraries are large."""
    if not os.path.isfile(path):
        return None
    digest = hashlib.new(algorithm)
    with open(path, "rb") as stream:
        while piece := stream.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()
