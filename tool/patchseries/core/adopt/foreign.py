"""Apply a foreign patch file in memory, and give it back as plain patches, one a pin."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from patchseries.core.adopt.description import description_of
from patchseries.core.adopt.hunks import has_result_elsewhere, read_loosely
from patchseries.core.adopt.mapping import Mapper, Target, Unshipped
from patchseries.core.patch.diff import diff_changes, renames_in
from patchseries.core.patch.match import Lines
from patchseries.core.patch.model import FileDiff, Patch, split_lines
from patchseries.core.patch.sections import Section, read_sections
from patchseries.core.trees.tree import Patched
from patchseries.errors import Problems, SeriesError, abridged

_BACKUP = re.compile(r"(\.(orig|bak|old|new|patched)|~)$")
_SIDE_PREFIXES = ("a", "b", "i", "w", "c", "o")
_FROM_NOTHING = re.compile(rb"@@ -0,0 ")


class Foreign(NamedTuple):
    label: str
    data: bytes
    strip: int | None = None
    reverse: bool = False
    directory: str | None = None
    drop_unshipped: bool = False


class Adopted(NamedTuple):
    header: bytes
    diffs: dict[str, tuple[FileDiff, ...]]
    """By pin."""
    notes: list[str]


class DoesNotApply(Problems):
    """The paths were found, and the hunks do not fit them."""


def adopt(foreign: Foreign, trees: Mapping[str, Patched], *, backwards: bool = False) -> Adopted:
    """`backwards` undoes it, last part first: if that works, the trees have it already."""
    parsed = read_sections(foreign.data, foreign.label)
    if not parsed.sections:
        raise SeriesError(
            f"{foreign.label} holds no unified diff",
            hint="make one with `diff -u` or `git diff`; for a pull request, add .diff to its URL",
        )
    header = description_of(parsed, foreign.label)
    reverse = foreign.reverse != backwards
    work = _Adoption(foreign._replace(reverse=reverse), trees)
    sections = [_turned(section) for section in parsed.sections[::-1]] if reverse else parsed.sections
    work.learn_paths(sections)
    for section in sections:
        work.apply(section)
    return Adopted(header, work.finish(), list(dict.fromkeys(work.notes)))


def _turned(section: Section) -> Section:
    is_mode_change = section.old_name and section.new_name and section.executable is not None
    executable = not section.executable if is_mode_change else section.executable
    return section._replace(old_name=section.new_name, new_name=section.old_name, executable=executable)


class _Adoption:
    def __init__(self, foreign: Foreign, trees: Mapping[str, Patched]) -> None:
        self._foreign, self._before, self._trees = foreign, trees, dict(trees)
        self._mapper = Mapper(self._trees, foreign.label, foreign.directory)
        self._targets: dict[str, Target] = {}
        self._applied: dict[str, list[FileDiff]] = {}
        self._unshipped: list[Unshipped] = []
        self._errors: list[SeriesError] = []
        self.notes: list[str] = []

    def learn_paths(self, sections: list[Section]) -> None:
        created = {name for section in sections if not section.old_name for name in self._names(section)}
        for section in (section for section in sections if section.old_name):
            if created.isdisjoint(names := self._names(section)) and names[0] not in self._targets:
                try:
                    self._existing(section)
                except Unshipped:
                    continue

    def apply(self, section: Section) -> None:
        try:
            old, new = self._paths(section)
        except Unshipped as missing:
            self._unshipped.append(missing)
            return
        pin = (old or new or Target("", "")).pin
        diff = self._diff(section, old, new, self.notes)
        attempt = self._trees[pin].attempt(Patch(self._foreign.label, b"", (diff,)))
        self._errors += attempt.errors
        lines = self._lines(old)
        if not attempt.errors and any(has_result_elsewhere(lines, hunk) for hunk in diff.hunks):
            self._errors.append(
                SeriesError(
                    f"{self._foreign.label}: {diff.paths[0]} has both the old and the new text of a hunk",
                    hint="if that other place is meant, correct the line number in the hunk's `@@` line",
                )
            )
        self._trees[pin] = self._trees[pin].with_changes(attempt.changes)
        self._applied.setdefault(pin, []).append(diff)

    def finish(self) -> dict[str, tuple[FileDiff, ...]]:
        label = self._foreign.label
        refused = [
            x for x in self._unshipped if not x.is_test_or_doc and (x.in_package or not self._foreign.drop_unshipped)
        ]
        if refused:
            raise (DoesNotApply if refused[0].in_package else Problems)([_refusal(label, refused), *self._errors])
        if self._errors:
            raise DoesNotApply(self._errors)
        if left_out := [missing.path for missing in self._unshipped]:
            self.notes.append(f"left out what the pinned packages do not ship: {', '.join(abridged(left_out))}")
        diffs = {}
        for pin, applied in self._applied.items():
            changes = {path: self._trees[pin].get(path) for diff in applied for path in diff.paths}
            diffs[pin] = diff_changes(self._before[pin].get, changes, renames_in(applied))
        if not any(diffs.values()):
            raise SeriesError(
                f"{label} changes nothing in the pinned packages", details=self.notes, hint="leave it out of the import"
            )
        return {pin: own for pin, own in diffs.items() if own}

    def _names(self, section: Section) -> list[str]:
        """How the file is spelled before the change, less any side's prefix; the likeliest first."""
        old, new = section.old_name, section.new_name
        names = [old] if section.renamed and old else [old, new] if self._foreign.reverse else [new, old]
        stripped = [self._stripped(name, section) for name in names if name]
        return list(
            dict.fromkeys([*sorted(stripped, key=lambda x: bool(_BACKUP.search(x))), _BACKUP.sub("", stripped[0])])
        )

    def _stripped(self, name: str, section: Section) -> str:
        parts = [part for part in name.split("/") if part != "."]
        if ".." in parts:
            raise SeriesError(
                f"{self._foreign.label}, line {section.line_number}: the path {name} leaves the tree",
                hint="make the diff again from the package's folder or one above it",
            )
        tops = {each.partition("/")[0] for each in (section.old_name, section.new_name) if each and "/" in each}
        is_prefixed = len(parts) > 1 and (parts[0] in _SIDE_PREFIXES or (len(tops) == 2 and not self._is_top(parts[0])))
        strip = int(is_prefixed) if self._foreign.strip is None else self._foreign.strip
        if strip >= len(name.split("/")):
            raise SeriesError(f"{self._foreign.label}: -p{strip} leaves nothing of {name}", hint="give a smaller -p")
        kept = parts[strip:] if self._foreign.strip is None else name.split("/")[strip:]
        return "/".join(part for part in kept if part not in ("", "."))

    def _is_top(self, folder: str) -> bool:
        return any(folder in tree.pristine.folders for tree in self._trees.values())

    def _existing(self, section: Section) -> Target:
        def fits(target: Target) -> bool:
            try:
                diff = self._diff(section, target, target if section.new_name else None, [])
            except SeriesError:
                return False
            return not diff.hunks or not self._trees[target.pin].attempt(Patch("", b"", (diff,))).errors

        names = self._names(section)
        if names[0] not in self._targets:
            self._targets[names[0]] = self._mapper.existing(names, fits)
        return self._targets[names[0]]

    def _paths(self, section: Section) -> tuple[Target | None, Target | None]:
        old = None
        if section.old_name:
            try:
                old = self._existing(section)
            except Unshipped:
                if (
                    len(section.hunks) != 1
                    or self._foreign.reverse
                    or not _FROM_NOTHING.match(section.hunks[0].at_line)
                ):
                    raise
        if not section.new_name or (old and not section.renamed):
            return old, old if section.new_name else None
        name = self._stripped(section.new_name, section)
        if name not in self._targets:
            self._targets[name] = self._mapper.new(name)
        return old, self._targets[name]

    def _lines(self, target: Target | None) -> Lines:
        file = self._trees[target.pin].get(target.path) if target else None
        return Lines(split_lines(file.data) if file else [])

    def _diff(self, section: Section, old: Target | None, new: Target | None, notes: list[str]) -> FileDiff:
        lines = self._lines(old)
        hunks, recounted = read_loosely(section.hunks, lines, self._foreign.label, reverse=self._foreign.reverse)
        diff = FileDiff(old.path if old else None, new.path if new else None, tuple(hunks), section.executable)
        if recounted:
            notes.append(f"recounted the hunks for {diff.paths[0]}")
        if (name := self._names(section)[0]) != diff.paths[0] and not name.endswith(f"/{diff.paths[0]}"):
            notes.append(f"took {name} for {diff.paths[0]}")
        return diff


def _refusal(label: str, missing: list[Unshipped]) -> SeriesError:
    first, details = missing[0], abridged([each.path for each in missing])
    if first.in_package:
        return SeriesError(f"{label} changes files that the pinned release does not have", details=details)
    if first.is_compiled:
        return SeriesError(
            f"{label} changes compiled source, which a wheel holds only as binaries, so it would have no effect",
            details=details,
            hint="pin a git commit and build from source; or pass --drop-unshipped to import the rest without it",
        )
    return SeriesError(
        f"{label} changes files that no pinned package has",
        details=details,
        hint="say where they are with --pin, -p or --directory; or pass --drop-unshipped to import the rest",
    )
