"""Cut a patch file into text, file headers and hunk bodies, without trusting any hunk's counts."""

from __future__ import annotations

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

from patchseries.core.patch.model import split_lines, to_text
from patchseries.core.patch.quoting import QUOTED, unquote
from patchseries.errors import SeriesError

MAX_PATCH_BYTES = 32 << 20

_GIT_FIELD = re.compile(
    rb"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index|index) (.*)\n"
)
_BANNER = re.compile(rb"Index: |={20,}$|diff -")
_BINARY = re.compile(rb"GIT binary patch$|Binary files .* differ$")
_TIMESTAMP = re.compile(rb" (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\S*(?: [-+]\d{4})?)$")
_EPOCH = re.compile(rb"(1970-01-01|1969-12-31) \d\d:\d\d:00(\.0+)?( |$)")


class RawHunk(NamedTuple):
    line_number: int
    at_line: bytes
    body: list[bytes]
    """Every line that could belong to the hunk, trailing blank ones included."""


class Section(NamedTuple):
    """One file's part of a patch. Names are as written, with any `a/` and `b/`."""

    line_number: int
    text_before: list[bytes]
    old_name: str | None
    new_name: str | None
    renamed: bool
    executable: bool | None
    hunks: list[RawHunk]


class Sections(NamedTuple):
    header: bytes
    """The file's own bytes, up to the first diff."""
    sections: list[Section]
    text_after: list[bytes]


def read_sections(data: bytes, name: str) -> Sections:
    if len(data) > MAX_PATCH_BYTES:
        raise SeriesError(f"{name} is over the limit of {MAX_PATCH_BYTES >> 20} MiB for a patch", hint="split it")
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise SeriesError(f"{name} is saved as UTF-16", hint="save it as UTF-8")
    if b"\n" not in data and re.search(rb"\r(@@|\+\+\+|diff) ", data):
        raise SeriesError(f"{name} ends its lines with CR alone", hint="save it with LF line endings")
    return _Scanner(data, name).scan()


class _Scanner:
    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self.raw = split_lines(data)
        self.lines = split_lines(data.removeprefix(BOM_UTF8))
        # A CR on the diff's own syntax comes from an editor; one on content alone is content.
        syntax = next((line for line in self.lines if line.startswith((b"@@", b"diff --git "))), b"")
        if syntax.endswith(b"\r\n"):
            self.lines = [line[:-2] + b"\n" if line.endswith(b"\r\n") else line for line in self.lines]
        if self.lines and not self.lines[-1].endswith(b"\n"):
            self.lines[-1] += b"\n"
        self.at = 0

    def scan(self) -> Sections:
        sections: list[Section] = []
        text = self._text()
        header = b"".join(self.raw[: len(text)])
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
        return SeriesError(f"{self.name}, line {self.at + 1}: {message}", hint=hint)

    def _at_names(self) -> bool:
        return self._peek().startswith(b"--- ") and self._peek(1).startswith(b"+++ ")

    def _at_section(self) -> bool:
        return self._peek().startswith(b"diff --git ") or (self._at_names() and self._peek(2).startswith(b"@@"))

    def _text(self) -> list[bytes]:
        text = []
        while self._peek() and not self._at_section():
            if _BINARY.match(self._peek()):
                raise self._error("binary patches are not supported", "copy that file into the image instead")
            if self._at_names():
                raise self._error("no hunk follows these file names", "make the diff again; it looks cut short")
            text.append(self._take())
        while self._peek() and text and _BANNER.match(text[-1]):
            text.pop()
        return text

    def _section(self, text_before: list[bytes]) -> Section:
        line_number = self.at + 1
        fields: dict[bytes, bytes] = {}
        git_line = self._take()[len(b"diff --git ") :].strip() if self._peek().startswith(b"diff") else b""
        while git_line and (field := _GIT_FIELD.fullmatch(self._peek())):
            fields[field[1]] = field[2].rstrip()
            self._refuse_unsupported(field[1], fields[field[1]])
            self.at += 1
        old: str | None
        new: str | None
        has_names = self._at_names()
        if has_names:
            old, new = _file_name(self._take()), _file_name(self._take())
        else:
            old, new = self._git_names(git_line, fields)
        hunks = []
        while has_names and self._peek().startswith(b"@@"):
            hunks.append(self._hunk())
        old = None if b"new file mode" in fields else old
        new = None if b"deleted file mode" in fields else new
        mode = fields.get(b"new mode") or fields.get(b"new file mode") or fields.get(b"deleted file mode")
        renamed = b"rename from" in fields
        empty = not hunks and (has_names or not (mode or renamed))
        if (empty and not _BINARY.match(self._peek())) or not (old or new):
            raise self._error("a file is named, but no change follows", "make the diff again; it looks cut short")
        executable = bool(int(mode, 8) & 0o100) if mode else None
        return Section(line_number, text_before, old, new, renamed, executable, hunks)

    def _refuse_unsupported(self, field: bytes, value: bytes) -> None:
        if field.startswith(b"copy"):
            raise self._error("copied files are not supported", "make the diff without git's -C option")
        mode = value if field.endswith(b"mode") else value.partition(b" ")[2] if field == b"index" else b""
        if (mode or field.endswith(b"mode")) and not re.fullmatch(rb"100[0-7]{3}", mode):
            kind = {b"120000": "a symlink", b"160000": "a submodule"}.get(mode, f"mode {to_text(mode)}")
            raise self._error(f"{kind} cannot be patched", "only regular files can; take this part out")

    def _git_names(self, names: bytes, fields: dict[bytes, bytes]) -> tuple[str, str]:
        if b"rename from" in fields and b"rename to" in fields:
            return f"a/{unquote(fields[b'rename from'])}", f"b/{unquote(fields[b'rename to'])}"
        if quoted := re.fullmatch(b"(%s) (%s)" % (QUOTED, QUOTED), names):
            return unquote(quoted[1]), unquote(quoted[2])
        # Unless renamed, both names are as long, so the middle splits them even if they hold spaces.
        middle = len(names) // 2
        return to_text(names[:middle]), to_text(names[middle + 1 :])

    def _hunk(self) -> RawHunk:
        hunk = RawHunk(self.at + 1, self._take(), [])
        while self._peek() and not self._at_section():
            line = self._peek()
            is_signature = line in (b"-- \n", b"--\n") and re.match(rb"\d+\.\d", self._peek(1))
            if is_signature or not (line[:1] in b" +-\\" or line in (b"\n", b"\r\n")):
                break
            hunk.body.append(self._take())
        return hunk


def _file_name(line: bytes) -> str | None:
    name, _, timestamp = line[4:].rstrip(b"\r\n").partition(b"\t")
    if not timestamp and (spaced := _TIMESTAMP.search(name)):
        name, timestamp = name[: spaced.start()], spaced[1]
    # `diff -N` marks an absent file by dating it to the epoch.
    return None if name.strip() == b"/dev/null" or _EPOCH.match(timestamp) else unquote(name.strip())
