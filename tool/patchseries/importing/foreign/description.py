"""Account for the text around the diffs of a foreign patch: its description, diff's own remarks, and footers."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import NamedTuple

from patchseries.errors import counted
from patchseries.model.patch.parse import check_header, refuse_stray_changes
from patchseries.model.patch.sections import BINARY, Section, Sections, Unsupported
from patchseries.model.patch.values import split_lines, to_text

_MESSAGE_START = re.compile(rb"(From|commit) [0-9a-f]{7,}\b|From \S+ +\w{3} \w{3} |(Subject|From|Description): |# HG ")
_DIFFSTAT = re.compile(
    rb"^(?:---\n)?(?: \S.* \| +(?:\d+|Bin).*\n)+ \d+ files? changed.*\n(?: (?:create|delete|rename|mode) .*\n)*",
    re.MULTILINE,
)
_RULE = re.compile(rb"-{2,} *\n")
_GIT_SIGNATURE = re.compile(rb"-- ?\n\d+\.\d.*\s*")
_FILE_COUNT = re.compile(rb"^ (\d{1,9}) files? changed", re.MULTILINE)
_ONLY_IN = re.compile(r"Only in (?P<folder>.+?): (?P<name>.+)")
# diff translates that line, as in `Nur in patched: new.py.`: a few words with the folder, a colon, and the name.
_TRANSLATED_ONLY_IN = re.compile(r"(?P<words>[^\s:]+(?: \S+){1,2})(?:: |\uff1a)(?P<name>\S+?)\.?")
_NOT_COMPARED = Unsupported(
    "the diff names this file or folder, but does not hold its change",
    "make the diff again with `diff -ruN`; or delete that line from it, if no change is meant",
)
_REMARKS = (
    (re.compile(r"Binary files (.+) and (.+) differ"), BINARY),
    (re.compile(r"Binary file (\S+) has changed"), BINARY),
    (re.compile(r"(?:Files|Symbolic links) (\S*/.+) and (.+) differ"), _NOT_COMPARED),
    (re.compile(r"File (.+) is an? [a-z ]+ while file (.+) is an? [a-z ]+"), _NOT_COMPARED),
    (re.compile(r"Common subdirectories: (.+) and (.+)"), _NOT_COMPARED),
    (re.compile(r"Submodule (\S+) [0-9a-f]+\.\.\.?[0-9a-f]+.*"), _NOT_COMPARED),
    (re.compile(r"\* Unmerged path (.+)"), _NOT_COMPARED),
)


class Description(NamedTuple):
    header: bytes
    """The text above the first diff, the message of each later commit, and comments between the diffs."""
    remarks: list[Section]
    """A section with no hunks for each change that diff mentioned but did not write out."""
    notes: list[str]


def starts_commit(section: Section) -> bool:
    return any(map(_MESSAGE_START.match, section.text_before))


def describe(parsed: Sections, name: str, is_side_folder: Callable[[str], bool]) -> Description:
    """Refuses text that may hide a change. `is_side_folder` tells an `Only in` line from prose that begins alike."""
    remarks: list[Section] = []
    notes = []

    def without_remarks(lines: list[bytes], line_number: int, prose_end: int = 0) -> list[bytes]:
        found = [
            _remark(to_text(line).rstrip("\n"), line_number, is_side_folder, is_prose=index < prose_end)
            for index, line in enumerate(lines)
        ]
        remarks.extend(filter(None, found))
        return [line for line, remark in zip(lines, found, strict=True) if not remark]

    opening = split_lines(parsed.header.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n"))
    # diff writes no blank line between its remarks and the first hunks.
    last_blank = max((index for index, line in enumerate(opening) if not line.strip()), default=0)
    texts = [b"".join(without_remarks(opening, 1, last_blank))]
    gaps = [(section.text_before, section.line_number) for section in parsed.sections[1:]]
    for index, (lines, line_number) in enumerate([*gaps, (parsed.text_after, 0)]):
        start = next((at for at, line in enumerate(lines) if _MESSAGE_START.match(line)), len(lines))
        loose = without_remarks(lines[:start], line_number)
        footer_start = next((at for at, line in enumerate(loose) if _RULE.fullmatch(line)), len(loose))
        refuse_stray_changes(loose, name, footer_start)
        if index < len(gaps):
            texts.append(b"".join(loose[:footer_start]))
            loose = loose[footer_start:]
        if (words := [x for x in loose if x.strip(b"- \n")]) and not _GIT_SIGNATURE.fullmatch(b"".join(loose)):
            notes.append(f"left out {counted(len(words), 'line')} after the diff: {to_text(words[0]).strip()[:60]}")
        texts.append(b"".join(lines[start:]))
    kept = (_DIFFSTAT.sub(b"", text).strip(b"\n").removesuffix(b"\n---").rstrip(b"\n") for text in texts)
    header = b"".join(text + b"\n\n" for text in kept if text.strip())
    check_header(header, name)
    announced = sum(int(count) for text in texts for count in _FILE_COUNT.findall(text))
    if announced > (held := len(parsed.sections)):
        notes.append(f"its diffstat counts {announced} files and it holds {held}, so it may have been cut short")
    return Description(header, remarks, notes)


def _remark(line: str, line_number: int, is_side_folder: Callable[[str], bool], *, is_prose: bool) -> Section | None:
    if path := _only_on_one_side(line, is_side_folder, is_prose=is_prose):
        return Section(line_number, [], path, path, False, None, [], unsupported=_NOT_COMPARED)
    for pattern, unsupported in _REMARKS:
        if found := pattern.fullmatch(line):
            names = [name for name in found.groups() if name != "/dev/null"] or [line]
            return Section(line_number, [], names[0], names[-1], False, None, [], unsupported=unsupported)
    return None


def _only_on_one_side(line: str, is_side_folder: Callable[[str], bool], *, is_prose: bool) -> str | None:
    """The path that an `Only in` line names, in any of diff's languages. Within prose, only English is clear enough."""
    if only := _ONLY_IN.fullmatch(line):
        is_folder = is_side_folder(only["folder"]) or re.fullmatch(r"\S*/\S*", only["folder"]) or line.count(" ") == 3
        return f"{only['folder']}/{only['name']}" if is_folder else None
    if not is_prose and (only := _TRANSLATED_ONLY_IN.fullmatch(line)):
        # A single letter may be git's prefix, but is far more likely a word.
        folders = filter(is_side_folder, re.findall(r"[\w./+-]{2,}", only["words"], re.ASCII))
        return next((f"{folder}/{only['name']}" for folder in folders), None)
    return None
