"""Find a later patch's use of a name that only a patch which is left out defines.

This goes by the text of the patches and of the files that they touch, since patching an install has nothing else at
hand. So it serves C++ and CUDA too.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence

from patchseries.errors import NOTHING_CHANGED, SeriesError
from patchseries.languages.python.edited import words
from patchseries.languages.python.outline import code_only, with_fields_as_code
from patchseries.model.patch.apply import creates_file
from patchseries.model.patch.values import File, FileDiff, Patch, to_bytes, to_text

_PYTHON = (".py", ".pyi")
_C_FAMILY = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inl")
_C_STRING_OR_COMMENT = re.compile(rb'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"')
_PYTHON_DEFINITION = re.compile(
    rb"(?m)\b(?:def|class) +(\w+)"
    rb"|^(\w+) *=(?!=)"  # a global
    rb"|\.(\w+) *(?::[^=\n]+)?=(?!=)"  # an attribute
    rb"|^[ \t]*(\w+) *: *[^\s]"  # a field, or a parameter on a line of its own
    rb"|^[ \t]+([A-Z][A-Z\d_]+) *=(?!=)"  # a class's constant
)
_PARAMETERS = re.compile(rb"\bdef +\w+\((.*)")
_IMPORT = re.compile(rb"(?m)^[ \t]*(?:from +\S+ +)?import +(\([^)]*|.*)")
_LOCAL = re.compile(rb"(?m)^[ \t]*(?:for +)?\(?(\w+(?:, *\w+)*)\)?,?(?: =(?!=)| in )|\bas +(\w+)|^[ \t]+(\w+),$")
_C_DEFINITION = re.compile(
    rb"(?:#[ \t]*define|\b(?:struct|class|enum|using))\s+(\w+)|\b(?!return\b|else\b)\w+[>*&]* +[*&]*(\w+) *[(=;]"
)


def require_names_kept(
    patches: Sequence[Patch], left_out: Collection[str], read: Callable[[Patch, str], File | None]
) -> None:
    """Refuse if a patch needs a name from an earlier one in `left_out`. `read` gives a file as the series finds it."""
    files = {path: read(patch, path) for patch in patches for path in patch.paths}
    upstream_words = {path: words(_code(path, file.data)) for path, file in files.items() if file}
    kept = [diff for patch in patches if patch.name not in left_out for diff in patch.diffs]
    # A name that is there anyway may mean something else wherever it is used.
    there_anyway = set().union(*upstream_words.values(), *map(_shared_names, kept))
    missing: list[tuple[Patch, FileDiff]] = []
    for patch in patches:
        if patch.name in left_out:
            missing += [(patch, diff) for diff in patch.diffs]
            continue
        for user in patch.diffs if missing else ():
            path, used = user.paths[-1], words(_added_code(user))
            bound = set().union(*(_file_names(diff) for diff in kept if path in diff.paths))
            for provider, diff in missing:
                needed = (_shared_names(diff) - there_anyway) & _reached_from_outside(user)
                if path in diff.paths:
                    needed |= (_file_names(diff) - bound - upstream_words.get(path, set())) & used
                if needed:
                    raise _needs(patch.name, provider.name, path, sorted(map(to_text, needed)))


def _needs(patch: str, provider: str, path: str, names: list[str]) -> SeriesError:
    return SeriesError(
        f"{patch} needs {provider}, which is left out",
        details=[f"in {path} it uses {', '.join(names)}, which that patch defines", NOTHING_CHANGED],
        hint=f"add --without {shlex.quote(patch)}, or stop earlier with --until PATCH",
        code="patch-needed",
    )


def _shared_names(diff: FileDiff) -> set[bytes]:
    """The names that a diff defines and that other files can reach, the module's own among them if it is new."""
    path, code = diff.paths[-1], _added_code(diff)
    if not path.endswith(_PYTHON):
        return set(_captured(_C_DEFINITION, code))
    names = set(_captured(_PYTHON_DEFINITION, code))
    names.update(name for text in _PARAMETERS.findall(code) for name in re.findall(rb"(?:^|,) *(\w+)", text))
    if creates_file(diff) or diff.old_path != diff.new_path:
        names.add(to_bytes(path.rpartition(".")[0].removesuffix("/__init__").rpartition("/")[2]))
    return names


def _file_names(diff: FileDiff) -> set[bytes]:
    """All that a diff binds in its own file, with imports and local variables."""
    code = _added_code(diff)
    is_python = diff.paths[-1].endswith(_PYTHON)
    bindings = [*_captured(_IMPORT, code), *_captured(_LOCAL, code)] if is_python else []
    return _shared_names(diff) | words(b" ".join(bindings))


def _reached_from_outside(diff: FileDiff) -> set[bytes]:
    """The names by which a diff's added lines may reach into another file."""
    code = _added_code(diff)
    if not diff.paths[-1].endswith(_PYTHON):
        return words(code)
    imported = b" ".join([*_captured(_IMPORT, code), *re.findall(rb"(?m)^[ \t]+(\w+),$", code)])
    return words(imported) | set(_captured(re.compile(rb"\.(\w+)|(\w+)=(?!=)|\bfrom +(\w+)"), code))


def _captured(pattern: re.Pattern[bytes], code: bytes) -> Iterator[bytes]:
    return (group for found in pattern.finditer(code) for group in found.groups() if group)


def _added_code(diff: FileDiff) -> bytes:
    added = b"".join(line[1:] for hunk in diff.hunks for line in hunk.lines if line[:1] == b"+")
    return _code(diff.paths[-1], added)


def _code(path: str, data: bytes) -> bytes:
    """Less strings and comments; nothing of a file that is not source code."""
    data = data.replace(b"\r\n", b"\n")
    if path.endswith(_PYTHON):
        return code_only(with_fields_as_code(data))
    return _C_STRING_OR_COMMENT.sub(b" ", data) if path.endswith(_C_FAMILY) else b""
