"""Cut a patch file into text, file headers and hunk bodies. A hunk's counts never hide a line that may be a change."""

from __future__ import annotations

import io
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from patchseries.errors import SeriesError
from patchseries.model.patch.name_lines import NameLine, read_name_line
from patchseries.model.patch.quoting import QUOTED, unquote
from patchseries.model.patch.unreadable import Unreadable
from patchseries.model.patch.values import signs_of, split_lines, to_text

MAX_PATCH_BYTES = 32 << 20

_GIT_FIELD = re.compile(
    rb"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index|index) (.*)\n"
)
_BANNER = re.compile(rb"Index: |={20,}$|diff -")
_WRITES_ABSENT_FILES = re.compile(rb" -[A-Za-z0-9]*[NP]| --(?:new|unid)")
_BINARY = re.compile(rb"GIT binary patch$|Binary files .* differ$")
_BINARY_DATA = re.compile(rb"(?:(?:literal|delta) \d+|[A-Za-z](?:[!-~]{5})+|)\n")
_COUNTS = re.compile(rb"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_FROM_NOTHING = re.compile(rb"@@ -0,0 ")
_TO_NOTHING = re.compile(rb"@@ -[\d,]+ \+0,0 ")
_RULE = re.compile(rb"-{2,} *\n")
_GLUED_DIFF = re.compile(rb"..+diff --git \S+ \S+\n")
_BLANK = (b"\n", b"\r\n")
# git's hashes of no file, and of an empty one in SHA-1 and in SHA-256.
_NO_CONTENT = (
    "0" * 64,
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class Unsupported(NamedTuple):
    """Why a change cannot be held by a patch."""

    reason: str
    hint: str


BINARY = Unsupported("binary patches are not supported", "copy that file into the image instead")


class RawHunk(NamedTuple):
    line_number: int
    at_line: bytes
    body: list[bytes]
    """Every line that could belong to the hunk, trailing blank ones included."""


class Section(NamedTuple):
    """One file's part of a patch. Names are as written, with any `a/` and `b/`; None marks an absent file."""

    line_number: int
    text_before: list[bytes]
    old_name: str | None
    new_name: str | None
    renamed: bool
    executable: bool | None
    hunks: list[RawHunk]
    was_executable: bool | None = None
    """From git's `old mode` line."""
    copied: bool = False
    absent_name: str | None = None
    """The name that the diff gives the absent side, if any."""
    old_blob: str = ""
    """The start of the old content's git hash, from the `index` line."""
    new_blob: str = ""
    unsupported: Unsupported | None = None
    may_be_empty: bool = False
    """Whether only a date marks the absent side, and the side that exists has that date too."""


class Sections(NamedTuple):
    header: bytes
    """The file's own bytes, up to the first diff."""
    sections: list[Section]
    text_after: list[bytes]


def require_patch_size(size: int, name: str) -> None:
    """Refuse a patch that is too large. Call this with a file's size before reading it."""
    if size > MAX_PATCH_BYTES:
        raise SeriesError(
            f"{name} is over the limit of {MAX_PATCH_BYTES >> 20} MiB for a patch", hint="split it", code="too-large"
        )


def read_sections(data: bytes, name: str, *, foreign: bool = False) -> Sections:
    """Cut the patch file `name` into its parts.

    Binary files, links and copies are left for the caller to judge. In a `foreign` diff, the options that it was made
    with count too.
    """
    require_patch_size(len(data), name)
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise Unreadable(f"{name} is saved as UTF-16", hint="save it as UTF-8")
    if b"\n" not in data and re.search(rb"\r(@@|\+\+\+|diff) ", data):
        raise Unreadable(f"{name} ends its lines with CR alone", hint="save it with LF line endings")
    return _Scanner(data, name, foreign).scan()


def counted_length(at_line: bytes, body: Sequence[bytes]) -> int | None:
    """How many lines of `body` the `@@` line's counts cover, or None if no number of them fits the counts."""
    if not (counts := stated_counts(at_line)):
        return None
    signs = signs_of(body)
    lines = len(signs) - signs.count(b"\\")
    if counts == (lines - signs.count(b"+"), lines - signs.count(b"-")):
        return len(body)
    (old, new), length = counts, 0
    for line in body:
        if line[:1] != b"\\":
            if old <= 0 and new <= 0:
                break
            old, new = old - (line[:1] != b"+"), new - (line[:1] != b"-")
        length += 1
    return length if old == new == 0 else None


def stated_counts(at_line: bytes) -> tuple[int, int] | None:
    """How many old and new lines an `@@` line announces, if it is well formed."""
    counts = _COUNTS.match(at_line)
    return (int(counts[1] or 1), int(counts[2] or 1)) if counts else None


def has_content(blob: str) -> bool:
    """Whether the start of a git hash stands for a file that is neither absent nor empty."""
    return not any(digest.startswith(blob) for digest in _NO_CONTENT)


def starts_from_nothing(hunks: list[RawHunk]) -> bool:
    """Whether the hunks are those of a file that was empty or absent."""
    return len(hunks) == 1 and bool(_FROM_NOTHING.match(hunks[0].at_line))


def _lines_of(data: bytes) -> list[bytes]:
    """The lines, without what editors add. Diffs that were joined may each have been saved in another way."""
    data = data.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
    if b"\r\n" in data:
        data = b"".join(map(_without_editors_cr, re.split(rb"(?m)^(?=@@|diff --git )", data)))
    lines = split_lines(data)
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\n"
    return lines


def _without_editors_cr(part: bytes) -> bytes:
    """A CR on the `@@` line of a hunk comes from an editor; one on the hunk's other lines alone is content."""
    is_content = part.startswith(b"@@") and not part.partition(b"\n")[0].endswith(b"\r")
    return part if is_content else part.replace(b"\r\n", b"\n")


class _Scanner:
    def __init__(self, data: bytes, name: str, foreign: bool) -> None:
        self.data, self.name, self.foreign = data, name, foreign
        self.lines = _lines_of(data)
        self.at = 0

    def scan(self) -> Sections:
        sections: list[Section] = []
        text = self._text()
        header = b"".join(islice(io.BytesIO(self.data), len(text)))
        while self.at < len(self.lines):
            sections.append(self._section(text))
            text = self._text()
        return Sections(header, sections, text if sections else [])

    def _peek(self, ahead: int = 0) -> bytes:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else b""

    def _take(self) -> bytes:
        self.at += 1
        return self.lines[self.at - 1]

    def _error(self, message: str, hint: str) -> SeriesError:
        return Unreadable(f"{self.name}, line {self.at + 1}: {message}", hint=hint)

    def _at_names(self) -> bool:
        return self._peek().startswith(b"--- ") and self._peek(1).startswith(b"+++ ")

    def _at_section(self) -> bool:
        return self._peek().startswith(b"diff --git ") or (self._at_names() and self._peek(2).startswith(b"@@"))

    def _text(self) -> list[bytes]:
        text = []
        while self._peek() and not self._at_section():
            if self._at_names():
                raise self._error("no hunk follows these file names", "make the diff again; it looks cut short")
            text.append(self._take())
        while self._peek() and text and _BANNER.match(text[-1]):
            text.pop()
        return text

    def _section(self, text_before: list[bytes]) -> Section:
        line_number, banner = self.at + 1, self.lines[self.at - 1] if self.at else b""
        git_line, fields = self._git_header()
        unsupported = _unsupported_mode(fields)
        has_names = self._at_names()
        if has_names:
            old, new = read_name_line(self._take()), read_name_line(self._take())
        else:
            old, new = (NameLine(name, False) for name in self._git_names(git_line, fields))
        hunks = []
        while has_names and self._peek().startswith(b"@@"):
            hunks.append(self._hunk())
        if not hunks and _BINARY.match(self._peek()):
            unsupported = self._skip_binary()
        are_both_dated = old.is_dated_absent and new.is_dated_absent
        # A stored patch keeps the meaning that GNU patch gives it.
        if are_both_dated and self.foreign and banner.startswith(b"diff -") and not _WRITES_ABSENT_FILES.search(banner):
            old, new = NameLine(old.name, False), NameLine(new.name, False)
        is_emptied = len(hunks) == 1 and _TO_NOTHING.match(hunks[0].at_line)
        is_new = b"new file mode" in fields or (old.is_dated_absent and starts_from_nothing(hunks))
        is_deleted = b"deleted file mode" in fields or (new.is_dated_absent and is_emptied)
        old_name, new_name = None if is_new else old.name, None if is_deleted else new.name
        mode = fields.get(b"new mode") or fields.get(b"new file mode") or fields.get(b"deleted file mode")
        renamed, copied = b"rename from" in fields, b"copy from" in fields
        old_blob, _, new_blob = to_text(fields.get(b"index", b"").partition(b" ")[0]).partition("..")
        needs_hunks = has_names or (old_blob != new_blob and has_content(new_blob))
        has_change = hunks or unsupported or (not needs_hunks and (mode or renamed or copied))
        if not has_change or not (old_name or new_name):
            raise self._error("a file is named, but no change follows", "make the diff again; it looks cut short")
        return Section(
            line_number,
            text_before,
            old_name,
            new_name,
            renamed,
            None if unsupported else _is_executable(mode),
            hunks,
            was_executable=None if unsupported else _is_executable(fields.get(b"old mode")),
            copied=copied,
            absent_name=old.name if is_new else new.name if is_deleted else None,
            old_blob=old_blob,
            new_blob=new_blob,
            unsupported=unsupported,
            may_be_empty=are_both_dated and bool(old.name and new.name) and not mode and not (old_name and new_name),
        )

    def _git_header(self) -> tuple[bytes, dict[bytes, bytes]]:
        """The names on the `diff --git` line, which may be repeated, and the fields below it."""
        fields: dict[bytes, bytes] = {}
        if not (git_line := self._peek()).startswith(b"diff"):
            return b"", fields
        while self._peek() == git_line and fields.keys() <= {b"index"}:
            self.at += 1
            while field := _GIT_FIELD.fullmatch(self._peek()):
                fields[field[1]] = field[2].rstrip()
                self.at += 1
        return git_line[len(b"diff --git ") :].strip(), fields

    def _skip_binary(self) -> Unsupported:
        has_data = self._take().startswith(b"GIT")
        while has_data and _BINARY_DATA.fullmatch(self._peek()):
            self.at += 1
        return BINARY

    def _git_names(self, names: bytes, fields: dict[bytes, bytes]) -> tuple[str, str]:
        for verb in (b"rename", b"copy"):
            if (old := fields.get(verb + b" from")) and (new := fields.get(verb + b" to")):
                if self.foreign and names == old + b" " + new:  # made with --no-prefix
                    return unquote(old), unquote(new)
                return f"a/{unquote(old)}", f"b/{unquote(new)}"
        if quoted := re.fullmatch(b"(%s) (%s)" % (QUOTED, QUOTED), names):
            return unquote(quoted[1]), unquote(quoted[2])
        if len(words := names.split(b" ")) == 2:
            return to_text(words[0]), to_text(words[1])
        # Unless renamed, both names are as long, so the middle splits them even if they hold spaces.
        middle = len(names) // 2
        return to_text(names[:middle]), to_text(names[middle + 1 :])

    def _hunk(self) -> RawHunk:
        if self._peek().startswith(b"@@@"):
            raise self._error("this is the combined diff of a merge", "make the diff against one parent")
        line_number, at_line = self.at + 1, self._take()
        start, lines = self.at, self.lines
        for end in range(start, len(lines) + 1):
            if end < len(lines) and lines[end][0] in b" +":
                continue
            self.at = end
            line = self._peek()
            if not line or not (line[:1] in b"-\\" or line in _BLANK):
                break
            if line.startswith(b"--- ") and self._at_section() and not self._ends_hunk(at_line, start):
                break
        body = lines[start : self.at]
        del body[self._footer_start(at_line, body) :]
        self.at = start + len(body)
        if body and _GLUED_DIFF.match(body[-1]) and (self._at_names() or _GIT_FIELD.fullmatch(self._peek())):
            self.at -= 1
            raise self._error("another diff begins in the middle of this line", "break the line before `diff --git`")
        return RawHunk(line_number, at_line, body)

    def _ends_hunk(self, at_line: bytes, start: int) -> bool:
        """Whether what looks like a pair of file names is the hunk's last change, of `-- text` to `++ text`."""
        is_counted = counted_length(at_line, self.lines[start : self.at + 2]) == self.at + 2 - start
        return is_counted and not re.search(rb"[/.]\w", self._peek())

    def _footer_start(self, at_line: bytes, body: list[bytes]) -> int:
        """Where the footer of a mail or web page begins in `body`, whose dashes would read as a removed line."""
        if self._peek().startswith(b"@@"):
            return len(body)
        length = counted_length(at_line, body)
        if length is None:
            is_git_signature = body[-1:] in ([b"-- \n"], [b"--\n"]) and re.match(rb"\d+\.\d", self._peek())
            return len(body) - bool(is_git_signature)
        rest = [line for line in body[length:] if line.strip()]
        if not rest or rest[0] == b"-- \n":
            return length if rest else len(body)
        is_set_apart = body[length] in _BLANK or _RULE.fullmatch(rest[0])
        return length if is_set_apart and all(x[:1] == b" " or _RULE.fullmatch(x) for x in rest) else len(body)


def _unsupported_mode(fields: dict[bytes, bytes]) -> Unsupported | None:
    modes = [value for field, value in fields.items() if field.endswith(b"mode")]
    for mode in [*modes, *fields.get(b"index", b"").split()[1:]]:
        if not re.fullmatch(rb"100[0-7]{3}", mode):
            kind = {b"120000": "a symlink", b"160000": "a submodule"}.get(mode, f"mode {to_text(mode)}")
            return Unsupported(f"{kind} cannot be patched", "only regular files can; take this part out")
    return None


def _is_executable(mode: bytes | None) -> bool | None:
    return bool(int(mode, 8) & 0o100) if mode else None
