"""Read a patch as the repository keeps them: -p1, with every line accounted for."""

from __future__ import annotations

import re

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from patchseries.core.patch.model import FileDiff, Hunk, Patch, to_bytes, to_text
from patchseries.core.patch.sections import RawHunk, Section, read_sections
from patchseries.core.trees.paths import checked_path, is_metadata
from patchseries.errors import SeriesError

# GNU patch finds these in any text, even indented.
DIFF_IN_TEXT = re.compile(rb"^[ \tX]*(?:@@ -\d|diff --git |\*{15}|\+\+\+ \S)|^@@", re.MULTILINE)
_SHORT_AT_LINE = re.compile(rb"@@ -\d{1,9}(,\d{1,9})? \+\d{1,9}(,\d{1,9})? @@")
_USE_IMPORT = "`series import` converts diffs of other forms"


class Miscounted(SeriesError):
    """A hunk's `@@` line does not fit its body."""


def parse_patch(name: str, data: bytes) -> Patch:
    header, sections, text_after = read_sections(data, name)
    check_header(header, name)
    diffs = []
    for section in sections:
        where = f"{name}, line {section.line_number}"
        hunks = tuple(read_hunk(hunk, name) for hunk in section.hunks)
        diffs.append(FileDiff(*_paths(section, where), hunks, section.executable))
    for text in [*(section.text_before for section in sections[1:]), text_after]:
        refuse_stray_changes(text, name)
    return Patch(name, header, tuple(diffs))


def check_header(header: bytes, name: str) -> None:
    if found := DIFF_IN_TEXT.search(header):
        line_number = header.count(b"\n", 0, found.start()) + 1
        raise SeriesError(
            f"{name}, line {line_number}: the header holds part of a diff, which GNU patch would apply",
            hint="begin each quoted line with `> `; a real change needs a unified diff under `---` and `+++` lines",
        )


def refuse_stray_changes(text: list[bytes], name: str) -> None:
    """Text between or after the diffs must not hide lines that were meant as changes."""
    for line in text:
        if (line[:1] in b"+-" and line.strip() not in (b"--", b"---")) or DIFF_IN_TEXT.match(line):
            raise SeriesError(
                f"{name}: this line stands outside any hunk: {to_text(line).strip()}",
                hint="a line above it may have lost its leading space; mend it or make the diff again",
            )


def read_hunk(raw: RawHunk, name: str) -> Hunk:
    where = f"{name}, line {raw.line_number}"
    miscounted = Miscounted(
        f"{where}: the counts in `{to_text(raw.at_line).strip()}` do not fit the hunk's lines",
        hint="correct them, or let `series import` recount the patch",
    )
    if not _SHORT_AT_LINE.match(raw.at_line):
        raise miscounted
    try:
        files = PatchSet(map(to_text, [b"--- a\n", b"+++ b\n", raw.at_line, *raw.body]))
    except UnidiffParseError:
        raise miscounted from None
    hunk = files[0][0]
    body = [to_bytes(str(line)) for line in hunk if line.line_type]
    # unidiff stops where the counts say, and drops what is left without a word.
    if any(line.strip() for line in raw.body[len(body) :]):
        raise miscounted
    start = max(hunk.source_start - bool(hunk.source_length), 0)
    return hunk_from_body(start, body, to_bytes(hunk.section_header).rstrip(), where)


def hunk_from_body(start: int, body: list[bytes], heading: bytes, where: str) -> Hunk:
    lines: list[bytes] = []
    for line in body:
        if not line.startswith(b"\\"):
            lines.append(line)
        elif lines:
            lines[-1] = lines[-1].removesuffix(b"\n")
    hunk = Hunk(start, tuple(lines), heading)
    if any(b"\0" in line for line in lines):
        raise SeriesError(f"{where}: the hunk holds binary data", hint="copy that file into the image instead")
    for side in (hunk.old, hunk.new):
        if not all(side) or not all(line.endswith(b"\n") for line in side[:-1]):
            raise SeriesError(f"{where}: `\\ No newline at end of file` is misplaced", hint="make the diff again")
    if hunk.old == hunk.new:
        raise SeriesError(f"{where}: the hunk changes nothing", hint="take it out")
    return hunk


def _paths(section: Section, where: str) -> tuple[str | None, str | None]:
    def stripped(name: str | None) -> str | None:
        if name is None:
            return None
        prefix, slash, path = name.partition("/")
        if not slash or prefix in ("", ".."):
            raise SeriesError(f"{where}: the path {name} leaves the tree or is not -p1", hint=_USE_IMPORT)
        if is_metadata(path):
            raise SeriesError(f"{where}: {path} is packaging metadata", hint="patch source files only")
        return checked_path(path, where)

    old, new = stripped(section.old_name), stripped(section.new_name)
    if old and new and old != new and not section.renamed:
        raise SeriesError(f"{where}: the old and new names differ: {old}, {new}", hint=_USE_IMPORT)
    return old, new
