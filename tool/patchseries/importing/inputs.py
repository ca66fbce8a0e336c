"""Find the diffs that `import` was pointed at: files, quilt folders, URLs and standard input."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from patchseries.errors import SeriesError, UsageError, abridged, from_os_error
from patchseries.importing.foreign.adopt import Foreign
from patchseries.importing.foreign.mail import is_cover_letter
from patchseries.model.patch.sections import MAX_PATCH_BYTES, require_patch_size
from patchseries.model.paths import checked_path, is_litter
from patchseries.model.series_file import words_of
from patchseries.repo.repository import decode
from patchseries.repo.workspace import Workspace
from patchseries.upstream.network.urls import redacted

STANDARD_INPUT = "standard input"
_URL_SCHEMES = ("http://", "https://")
# With these, cgit, gitweb and GitLab say which diff is meant. Any other part of a query may be a secret.
_PUBLIC_QUERY_KEYS = ("id", "id2", "h", "hp", "p", "a", "commit_id", "diff_id")


class Input(NamedTuple):
    foreign: Foreign
    file_name: str
    """What to name the patch after; empty for standard input."""
    origin: str | None
    """What to record as `Origin:`: a URL with no secrets, or a path from the repository's root."""
    is_own: bool = False
    """Whether it is the very file of a patch that a series of this repository applies."""


def read_inputs(workspace: Workspace, named: Sequence[str], like: Foreign) -> tuple[list[Input], list[SeriesError]]:
    """Each diff, with the options of `like`, and why the others could not be read."""
    inputs: list[Input] = []
    errors = []
    for word in named:
        try:
            inputs += _inputs_at(workspace, word, like)
        except SeriesError as error:
            errors.append(error)
        except OSError as error:
            errors.append(from_os_error(error))
    letters = [x for x in inputs if is_cover_letter(x.foreign.data) or not x.foreign.data.strip()]
    if len(letters) == len(inputs):
        return inputs, errors
    for letter in letters:
        kind = "a cover letter" if letter.foreign.data.strip() else "empty"
        workspace.reporter.note(f"left out {letter.foreign.label}, which is {kind}")
    return [each for each in inputs if each not in letters], errors


def origin_to_fetch(workspace: Workspace, origin: str) -> str:
    """The URL or absolute path in an `Origin:` field, which DEP-3 lets begin with a category."""
    place = re.sub(r"^(upstream|backport|vendor|other), *", "", origin)
    if not place.startswith(_URL_SCHEMES):
        return str(workspace.root / place)
    is_web_page = re.search(r"/(pull|merge_requests)/\d+/?$|/commit/[0-9a-f]{7,}$", place)
    return f"{place.rstrip('/')}.diff" if is_web_page else place


def _inputs_at(workspace: Workspace, named: str, like: Foreign) -> Iterator[Input]:
    if named == "-":
        yield Input(like._replace(label=STANDARD_INPUT), "", None)
    elif not named:  # as from a shell variable that is not set; as a path it would mean every diff in this folder
        raise UsageError("the name of a diff is empty", hint="give a file, a folder, a URL, or - for standard input")
    elif named.startswith(_URL_SCHEMES):
        if not workspace.access.is_online:
            raise SeriesError(
                f"--offline forbids fetching {redacted(named)}",
                hint="save it to a file, and import that",
                code="offline",
            )
        data = workspace.access.http(named).get_at_most(named, MAX_PATCH_BYTES + 1)
        file_name = unquote(urlsplit(named).path).rpartition("/")[2]
        yield Input(like._replace(label=redacted(named), data=data), file_name, _public_url(named))
    elif (path := workspace.start / named).is_dir() or path.name == "series":
        yield from _quilt_folder(workspace, path, named, like)
    else:
        yield _file_input(workspace, like._replace(label=named, data=_read(path)), path.name, path)


def _public_url(url: str) -> str:
    pairs = parse_qsl(urlsplit(url).query.replace(";", "&"))
    query = urlencode([(key, value) for key, value in pairs if key in _PUBLIC_QUERY_KEYS], safe="/")
    return redacted(url).partition("#")[0] + (f"?{query}" if query else "")


def _file_input(workspace: Workspace, foreign: Foreign, file_name: str, path: Path) -> Input:
    stored = workspace.root / "patches"
    is_own = any(path.resolve() == (stored / name).resolve() for name in workspace.repo.listed_patches())
    return Input(foreign, file_name, _portable_path(workspace, path), is_own)


def _portable_path(workspace: Workspace, path: Path) -> str | None:
    """The path from the repository's root if the file is near it, else only its name: the rest is this machine's.

    A copy of a stored patch gets none. It keeps that patch's header, so the two become one when their pins join.
    """
    if not path.is_file() or path.is_relative_to("/dev"):
        return None
    if any(map(path.samefile, (workspace.root / "patches" / name for name in workspace.repo.patch_files()))):
        return None
    relative = os.path.relpath(path, workspace.root)
    is_near = not relative.startswith("../..") and os.path.commonpath([path.resolve(), workspace.root]) != "/"
    return relative if is_near else path.name


def _read(path: Path) -> bytes:
    if not path.exists():
        raise SeriesError(
            f"{path} does not exist",
            hint="give a diff, a folder of them, a URL, or - for standard input",
            code="not-found",
        )
    require_patch_size(path.stat().st_size, str(path))
    with path.open("rb") as stream:
        return stream.read(MAX_PATCH_BYTES + 1)  # a pipe has no size to test


def _quilt_folder(workspace: Workspace, path: Path, named: str, like: Foreign) -> Iterator[Input]:
    series = next((each for each in (path, path / "series", path / "patches/series") if each.is_file()), None)
    folder = series.parent if series else path
    if series is None:
        entries = [[each.name] for each in sorted(path.iterdir()) if each.name.endswith((".patch", ".diff"))]
        entries = [entry for entry in entries if not is_litter(entry[0])]
    else:
        entries = list(filter(None, map(words_of, decode(_read(series), str(series)).splitlines())))
    if not entries:
        raise SeriesError(f"{named} holds no patches", hint="give a folder with a quilt series file or *.patch files")
    if not (folder / entries[0][0]).exists() and (folder / "patches").is_dir():
        folder /= "patches"
    listed = {os.path.normpath(name).partition("/")[0] for name, *_ in entries}
    others = [x.name for x in sorted(folder.iterdir()) if x != series and x.name not in listed and x.name[0] != "."]
    if others:
        reason = "its series file does not list" if series else "is not named *.patch or *.diff"
        workspace.reporter.note(f"{named}: left out what {reason}: {', '.join(abridged(others))}")
    for name, *options in entries:
        file = folder / checked_path(name.removeprefix("./"), str(series))
        foreign = like._replace(label=name, data=_read(file))
        for option in re.sub(r"-p ", "-p", " ".join(options)).split():
            if option == "-R":
                foreign = foreign._replace(reverse=not like.reverse)
            elif re.fullmatch(r"-p(\d{1,3}|ab)", option):
                foreign = foreign._replace(strip=int(option[2:].replace("ab", "1")))
            else:
                raise SeriesError(f"{series}: `{option}` follows {name}", hint="quilt knows only -pN and -R there")
        yield _file_input(workspace, foreign, name.removeprefix("./"), file)
