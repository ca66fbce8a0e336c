"""Read a patch as the repository keeps them: -p1, with every line accounted for."""

from __future__ import annotations

import re

from patchseries.model.git_conflicts import refuse_conflict_markers
from patchseries.model.patch.hunk_text import read_hunk
from patchseries.model.patch.sections import Section, read_sections
from patchseries.model.patch.unreadable import Unreadable, refuse_unreadable, require_plain_header
from patchseries.model.patch.values import FileDiff, Patch, to_text
from patchseries.model.paths import checked_path, is_metadata

# GNU patch finds these in any text, even indented.
DIFF_IN_TEXT = re.compile(rb"^[ \tX]*(?:@@ -\d|diff --git |\*{15}|\+\+\+ \S)|^@@", re.MULTILINE)
_USE_IMPORT = "`series import` converts diffs of other forms"


def parse_patch(name: str, data: bytes) -> Patch:
    refuse_conflict_markers(data, name, "take one side, as with `git checkout --ours`, and redo the other's edits")
    header, sections, text_after = read_sections(data, name)
    check_header(header, name)
    if not sections:
        require_plain_header(header, name)
    diffs = []
    for section in sections:
        where = f"{name}, line {section.line_number}"
        if section.unsupported:
            raise Unreadable(f"{where}: {section.unsupported.reason}", hint=section.unsupported.hint)
        if section.copied:
            raise Unreadable(f"{where}: copied files are not supported", hint=_USE_IMPORT)
        hunks = tuple(read_hunk(hunk, name) for hunk in section.hunks)
        diffs.append(FileDiff(*_paths(section, where), hunks, section.executable))
    for text in [*(section.text_before for section in sections[1:]), text_after]:
        refuse_stray_changes(text, name)
    return Patch(name, header, tuple(diffs))


def check_header(header: bytes, name: str) -> None:
    """Refuse a header that hides a diff, or part of one."""
    refuse_unreadable(header, name)
    if found := DIFF_IN_TEXT.search(header):
        line_number = header.count(b"\n", 0, found.start()) + 1
        raise Unreadable(
            f"{name}, line {line_number}: the header holds part of a diff, which GNU patch would apply",
            hint="begin each quoted line with `> `; a real change needs a unified diff under `---` and `+++` lines",
        )


def refuse_stray_changes(text: list[bytes], name: str, footer_start: int | None = None) -> None:
    """Text between or after the diffs must not hide a change. Only a footer's lines may begin with `+` or `-`."""
    refuse_unreadable(b"".join(text), name)
    for index, line in enumerate(text):
        is_in_footer = footer_start is not None and index >= footer_start
        is_signed = line[:1] in b"+-" and line.strip() not in (b"--", b"---")
        if (is_signed and not is_in_footer) or DIFF_IN_TEXT.match(line):
            raise Unreadable(
                f"{name}: this line stands outside any hunk: {to_text(line).strip()}",
                hint="a line above it may have lost its leading space; mend it or make the diff again",
            )


def _paths(section: Section, where: str) -> tuple[str | None, str | None]:
    """The section's old and new paths in the tree, without `a/` and `b/`."""

    def stripped(name: str | None) -> str | None:
        if name is None:
            return None
        prefix, slash, path = name.partition("/")
        if not slash or prefix in ("", ".."):
            raise Unreadable(f"{where}: the path {name} leaves the tree or is not -p1", hint=_USE_IMPORT)
        if is_metadata(path):
            raise Unreadable(f"{where}: {path} is packaging metadata", hint="patch source files only")
        return checked_path(path, where)

    old, new = stripped(section.old_name), stripped(section.new_name)
    if old and new and old != new and not section.renamed:
        raise Unreadable(f"{where}: the old and new names differ: {old}, {new}", hint=_USE_IMPORT)
    return old, new
