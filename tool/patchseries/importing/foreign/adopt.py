"""Apply a foreign patch file in memory, and give it back as plain patches, one a pin."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from patchseries.errors import Problems, SeriesError
from patchseries.importing.foreign.description import describe, starts_commit
from patchseries.importing.foreign.hunks import (
    Upstream,
    has_initial_tabs,
    place_loosely,
    read_loosely,
    refuse_cut_short,
)
from patchseries.importing.foreign.mail import decoded_mail
from patchseries.importing.foreign.mapping import Fits, Mapper, Spellings, Target
from patchseries.importing.foreign.spelling import Speller
from patchseries.importing.foreign.unshipped import Unshipped, refusals
from patchseries.model.git_conflicts import refuse_conflict_markers
from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.match import Lines
from patchseries.model.patch.sections import (
    BINARY,
    Section,
    has_content,
    read_sections,
    require_patch_size,
    starts_from_nothing,
)
from patchseries.model.patch.unreadable import Unreadable, refuse_unreadable
from patchseries.model.patch.values import File, FileDiff, lines_in, signs_of, split_lines
from patchseries.model.paths import is_litter
from patchseries.model.tree import Patched


class Foreign(NamedTuple):
    """A diff from elsewhere, and the options to read it with."""

    label: str
    data: bytes
    strip: int | None = None
    reverse: bool = False
    directory: str | None = None
    drop_unshipped: bool = False
    fuzz: int = 0


class Adopted(NamedTuple):
    header: bytes
    diffs: dict[str, tuple[FileDiff, ...]]
    """By pin."""
    notes: list[str]


class DoesNotApply(Problems):
    """The diff was understood, but it was made for other content."""


def adopt(foreign: Foreign, trees: Mapping[str, Patched]) -> Adopted:
    """Turn a foreign diff into exact diffs for `trees`, by pin. Raises every reason to refuse it at once."""
    return _Adoption(foreign, trees).run()


def is_contained(foreign: Foreign, trees: Mapping[str, Patched]) -> bool:
    """Whether the trees have the change already: it can be undone exactly, and no hunk matches by chance."""
    undoing = _Adoption(foreign._replace(reverse=not foreign.reverse, fuzz=0), trees)
    try:
        undoing.run()
    except SeriesError:
        return False
    return not undoing.may_match_by_chance


class _Adoption:
    def __init__(self, foreign: Foreign, trees: Mapping[str, Patched]) -> None:
        self._foreign, self._label, self._original = foreign, foreign.label, trees
        self._mapper = Mapper(trees, foreign.label, foreign.directory, packages_only=foreign.drop_unshipped)
        self._files: dict[Target, File | None] = {}
        """What the commits so far have made of each file."""
        self._pins: dict[str, None] = {}
        """Those that the diff changes, in its order."""
        self._created: dict[str, Target] = {}
        self._renames: dict[Target, Target] = {}
        """By new name."""
        self._mode_changes: dict[Target, list[bool]] = {}
        """For each section that states a file's mode, whether it found the mode that it expects."""
        self._unshipped: list[Unshipped] = []
        self._errors: list[SeriesError] = []
        self._notes: list[str] = []
        self.may_match_by_chance = False
        """Whether a hunk without context has no old lines either, or has them elsewhere than at its stated line."""

    def run(self) -> Adopted:
        require_patch_size(len(self._foreign.data), self._label)
        parsed = read_sections(decoded_mail(self._foreign.data), self._label, foreign=True)
        refuse_conflict_markers(self._foreign.data, self._label)
        if not parsed.sections:
            refuse_unreadable(parsed.header, self._label)
            raise Unreadable(
                f"{self._label} holds no unified diff",
                hint="make one with `diff -ruN` or `git diff`; for a pull request, add .diff to its URL",
            )
        folders = set().union(*self._mapper.folders.values())
        self._speller = Speller(parsed.sections, folders, self._label, self._foreign.strip)
        description = describe(parsed, self._label, self._speller.is_side_folder)
        self._speller = Speller([*parsed.sections, *description.remarks], folders, self._label, self._foreign.strip)
        self._notes += description.notes
        if not any(line.strip() for line in parsed.text_after):
            refuse_cut_short(parsed.sections[-1], self._label)
        commits = _commits(parsed.sections)
        if self._foreign.reverse:
            commits = [[_reversed(section) for section in commit[::-1]] for commit in commits[::-1]]
        self._settle_paths([section for commit in commits for section in commit])
        for commit in [*commits, description.remarks]:
            self._apply_commit(commit)
        self._raise_errors()
        return Adopted(description.header, self._diffs(), list(dict.fromkeys(self._notes)))

    def _settle_paths(self, sections: Sequence[Section]) -> None:
        """Let the mapper find the folder that the diff's names start from."""
        changed: dict[Spellings, Fits] = {}
        created: list[str] = []
        for section in sections:
            try:
                if section.old_name and not self._may_create(section):
                    spellings = self._speller.before(section)
                    if set(spellings).isdisjoint(created):
                        changed.setdefault(spellings, partial(self._fits, section))
                if section.new_name and (not section.old_name or _has_two_files(section) or self._may_create(section)):
                    created.append(self._speller.after(section))
            except SeriesError:
                continue  # it is raised again, and reported, when the section is applied
        self._mapper.settle(changed, created)

    def _may_create(self, section: Section) -> bool:
        """Whether it fills a file that is empty or absent, and does not say which. Such a hunk fits any file."""
        hunks = section.hunks
        if _has_two_files(section):
            return False
        if self._foreign.reverse:
            return len(hunks) == 1 and b" +0,0 @@" in hunks[0].at_line and not has_content(section.new_blob)
        return starts_from_nothing(hunks) and not has_content(section.old_blob)

    def _fits(self, section: Section, target: Target) -> bool:
        """Whether every hunk of the section applies to this file."""
        file = self._original[target.pin].get(target.path)
        lines = Lines(lines_in(file))
        try:
            hunks, _ = read_loosely(section.hunks, lines, self._label, reverse=self._foreign.reverse)
        except SeriesError:
            return False
        return not place_loosely(lines, hunks, target.path, self._foreign.fuzz).failures

    def _current(self, target: Target) -> File | None:
        return self._files[target] if target in self._files else self._original[target.pin].get(target.path)

    def _apply_commit(self, sections: Sequence[Section]) -> None:
        """As in git, each section reads the files as they were before the commit, so that two may swap names."""
        removed: set[Target] = set()
        written: dict[Target, tuple[Target | None, File]] = {}
        for section in sections:
            try:
                if section.unsupported:
                    self._leave_out_or_refuse(section)
                    continue
                old, new = self._targets(section)
                # Diffs that were simply put one after another build on each other.
                is_used = old in removed and not section.copied
                if new in written or is_used or (old in written and old and not self._current(old)):
                    self._commit(removed, written)
                file = self._patched(section, old, new)
            except Unshipped as missing:
                self._unshipped.append(missing)
            except SeriesError as error:
                self._errors.append(error)
            else:
                self._pins |= {target.pin: None for target in (old, new) if target}
                removed |= {old} if old and not section.copied else set()
                written |= {new: (None if section.copied else old, file)} if new else {}
        self._commit(removed, written)

    def _commit(self, removed: set[Target], written: dict[Target, tuple[Target | None, File]]) -> None:
        """Make these changes the current state, and empty both collections."""
        origins = {new: self._renames.pop(old, old) for new, (old, _) in written.items() if old}
        self._files |= dict.fromkeys(removed)
        for new, (_, file) in written.items():
            if (present := self._current(new)) and present.data:
                self._errors.append(self._mismatch(new, [f"it creates {new.path}, which exists already"]))
            self._files[new] = file
        self._renames |= {new: old for new, old in origins.items() if old != new}
        removed.clear()
        written.clear()

    def _targets(self, section: Section) -> tuple[Target | None, Target | None]:
        """The file that the section reads, and the one that it writes."""
        if section.new_name and section.old_name and self._may_create(section):
            target = self._new(section)
            return target, target
        try:
            old = self._existing(section) if section.old_name else None
        except Unshipped as missing:
            if _has_two_files(section):
                self._new(section)  # raises if the new name is not shipped either
                raise Unshipped(missing.name, "missing") from None
            raise
        if not section.new_name or (old and not _has_two_files(section)):
            return old, old if section.new_name else None
        try:
            return old, self._new(section)
        except Unshipped as missing:
            if not old or section.copied:
                raise
            self._unshipped.append(missing)  # it moves out of the packages
            return old, None

    def _existing(self, section: Section) -> Target:
        spellings = self._speller.before(section)
        created = next((self._created[name] for name in spellings if name in self._created), None)
        return created or self._noted(spellings[0], self._mapper.existing(spellings))

    def _new(self, section: Section) -> Target:
        name = self._speller.after(section)
        target = self._created[name] = self._noted(name, self._mapper.new(name))
        if not any(target.path.partition("/")[0] in folders for folders in self._mapper.folders.values()):
            self._notes.append(f"{target.path} goes into site-packages itself, beside the pinned packages")
        return target

    def _noted(self, name: str, target: Target) -> Target:
        if not f"/{name}".endswith(f"/{target.path}"):
            self._notes.append(f"took {name} for {target.path}")
        return target

    def _patched(self, section: Section, old: Target | None, new: Target | None) -> File:
        """The file after the section's hunks. If some fail, the rest still count, so that later errors are real."""
        target = old or new
        assert target
        before = self._current(old) if old else File(b"")
        if before is None and not self._may_create(section):
            raise self._mismatch(target, ["there is no such file"])
        before = before or File(b"")
        if self._foreign.reverse and (section.copied or (not old and _lacks_old_lines(section))):
            raise SeriesError(
                f"{self._label} cannot be reversed: it does not hold the lines of {target.path}",
                hint="make the diff again without git's -D and -C options",
            )
        if section.may_be_empty and not section.new_name:
            raise Unreadable(
                f"{self._label} does not say whether it deletes {target.path} or empties it",
                details=["both sides are dated 1970-01-01, which is also how `diff -N` marks a missing file"],
                hint="on the empty side's `---` or `+++` line, put /dev/null to delete the file, or take the date off "
                "to keep it; or make the diff with git",
            )
        lines = Lines(split_lines(before.data))
        hunks, is_recounted = read_loosely(section.hunks, lines, self._label, reverse=self._foreign.reverse)
        if not section.old_blob and has_initial_tabs(hunks, lines):
            raise Unreadable(
                f"{self._label}: every line for {target.path} begins with a tab, as `diff -T` writes them",
                hint="make the diff again without -T; if the tabs are meant, make it with git",
            )
        base_blob = section.new_blob if self._foreign.reverse else section.old_blob
        is_made_for_this = bool(base_blob) and _has_git_hash(before.data, base_blob)
        upstream = self._upstream(old, base_blob) if old and not is_made_for_this else None
        is_blind = bool(before.data or (old and has_content(base_blob))) and not all(hunk.old for hunk in hunks)
        displaced = [hunk for hunk in hunks if not lines.has(hunk.old, hunk.start)]
        self.may_match_by_chance |= is_blind or any(b" " not in signs_of(hunk.lines) for hunk in displaced)
        data, failures, notes = place_loosely(lines, hunks, target.path, self._foreign.fuzz, upstream)
        self._notes += [*notes, *([f"recounted the hunks for {target.path}"] if is_recounted else [])]
        if not section.new_name and data and not failures and not _is_known_by_hash(section, before):
            failures = ["it deletes the file, whose content is not what the diff expects"]
        if not failures and self._may_create(section) and _repeats_the_file(hunks[0].new, lines.lines):
            failures = [f"it creates {target.path}, which exists already"]
        if is_blind and not failures:
            if displaced:
                failures = ["a hunk has no context, and other hunks show that the diff's line numbers are off"]
            elif not section.old_blob:
                self._notes.append(f"a hunk of {target.path} has no context, so only its line number placed it")
            elif not _has_git_hash(data if self._foreign.reverse else before.data, section.old_blob):
                failures = ["a hunk has no context, and the `index` line shows that it was made for other content"]
        if failures:
            self._errors.append(self._mismatch(target, failures))
        return File(data, self._is_executable(section, target, before, is_deleted=not new))

    def _is_executable(self, section: Section, target: Target, before: File, *, is_deleted: bool) -> bool:
        """The file's executable bit after the section."""
        if section.executable is None:
            return before.executable
        expected = section.executable if is_deleted else section.was_executable
        self._check_mode_order(target, is_expected=expected in (None, before.executable))
        if section.executable == section.was_executable:
            self._notes.append(f"left out a change to the mode of {target.path}: a patch holds only the executable bit")
            return before.executable
        return section.executable

    def _check_mode_order(self, target: Target, *, is_expected: bool) -> None:
        """A wheel's modes often differ from its repository's. But of several changes, only the order gives the last."""
        changes = self._mode_changes.setdefault(target, [])
        changes.append(is_expected)
        if len(changes) > 1 and not all(changes):
            raise Unreadable(
                f"{self._label} changes the mode of {target.path} more than once, not from the mode that it has",
                hint="the commits may be out of order; give `git log -p` its --reverse, or make one diff of them all",
            )

    def _upstream(self, target: Target, base_blob: str) -> Upstream | None:
        """The pin's file, if the series has changed it and the diff so far has not."""
        tree = self._original[target.pin]
        if target in self._files or target.path not in tree.changes or not (file := tree.pristine.get(target.path)):
            return None
        return Upstream(Lines(split_lines(file.data)), bool(base_blob) and _has_git_hash(file.data, base_blob))

    def _leave_out_or_refuse(self, section: Section) -> None:
        """Handle a change that no patch can hold: note it if the file is litter or unshipped, and else refuse."""
        assert section.unsupported
        spellings = self._speller.before(section)
        is_remark = section.unsupported != BINARY and not section.hunks
        is_build_product = "__pycache__" in spellings[0] or spellings[0].endswith(".pyc")
        if is_build_product or (is_remark and (is_litter(spellings[0]) or is_litter(f"{spellings[0]}/"))):
            self._notes.append(f"left out {spellings[0]}, which editors or builds leave behind")
            return
        try:
            target = self._mapper.existing(spellings)
        except Unshipped:
            try:
                target = self._mapper.new(spellings[0])
            except Unshipped as missing:
                is_unseen = is_remark and missing.kind != "compiled"
                raise (Unshipped(missing.name, "test-or-doc") if is_unseen else missing) from None
        reason, hint = section.unsupported
        raise SeriesError(f"{self._label}: {target.path}: {reason}", hint=hint, code="unsupported-change")

    def _mismatch(self, target: Target, reasons: list[str]) -> SeriesError:
        return SeriesError(f"{self._label} does not apply to {target.path}", details=reasons, code="does-not-apply")

    def _raise_errors(self) -> None:
        errors = [*refusals(self._label, self._unshipped, drop=self._foreign.drop_unshipped), *self._errors]
        if errors:
            is_stale = any(error.code in ("does-not-apply", "unshipped-missing") for error in errors)
            raise (DoesNotApply if is_stale else Problems)(errors)
        if left_out := dict.fromkeys(missing.name for missing in self._unshipped):
            self._notes.append(f"left out what the pinned packages do not ship: {', '.join(left_out)}")

    def _diffs(self) -> dict[str, tuple[FileDiff, ...]]:
        diffs = {}
        for pin in self._pins:
            changes = {target.path: file for target, file in self._files.items() if target.pin == pin}
            renames = {old.path: new.path for new, old in self._renames.items() if old.pin == new.pin == pin}
            if own := diff_changes(self._original[pin].get, changes, renames):
                diffs[pin] = own
        if not diffs:
            raise SeriesError(
                f"{self._label} changes nothing in the pinned packages",
                details=self._notes,
                hint="leave it out of the import",
                code="changes-nothing",
            )
        return diffs


def _commits(sections: Sequence[Section]) -> list[list[Section]]:
    """The sections, grouped by the commit or mail that they belong to."""
    commits: list[list[Section]] = []
    for section in sections:
        if not commits or starts_commit(section):
            commits.append([])
        commits[-1].append(section)
    return commits


def _reversed(section: Section) -> Section:
    """The section with its names and modes swapped. Its hunks are reversed as they are read."""
    swapped = section._replace(old_name=section.new_name, new_name=section.old_name)
    if section.was_executable is None:
        return swapped
    return swapped._replace(executable=section.was_executable, was_executable=section.executable)


def _has_two_files(section: Section) -> bool:
    return section.renamed or section.copied


def _lacks_old_lines(section: Section) -> bool:
    """Whether this deletes a file without listing its lines, as `git diff -D` does."""
    return not section.hunks and has_content(section.old_blob)


def _repeats_the_file(added: list[bytes], present: list[bytes]) -> bool:
    """Whether lines that would go at the top of a file are another revision of that whole file."""
    lines = {line for line in added if line.strip()} if present else set()
    shared = len(lines.intersection(present))
    return shared > 1 and 2 * shared > len(lines)


def _is_known_by_hash(section: Section, file: File) -> bool:
    """Whether a deletion that lists no lines names exactly this content by its git hash."""
    return _lacks_old_lines(section) and _has_git_hash(file.data, section.old_blob)


def _has_git_hash(data: bytes, abbreviated: str) -> bool:
    blob = b"blob %d\0%s" % (len(data), data)
    hashes = (hashlib.sha1(blob, usedforsecurity=False).hexdigest(), hashlib.sha256(blob).hexdigest())
    return any(digest.startswith(abbreviated) for digest in hashes)
