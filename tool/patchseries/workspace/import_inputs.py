"""Find the diffs that `import` was pointed at: files, quilt folders, URLs and standard input."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from patchseries.core.adopt.foreign import Foreign
from patchseries.core.formats.series_file import words_of
from patchseries.core.patch.sections import MAX_PATCH_BYTES
from patchseries.core.trees.paths import checked_path
from patchseries.errors import SeriesError
from patchseries.outside.repository import decode
from patchseries.outside.urls import redacted
from patchseries.workspace.workspace import Workspace

STANDARD_INPUT = "standard input"


def read_inputs(workspace: Workspace, named: str, like: Foreign) -> Iterator[tuple[str, Foreign]]:
    """Each diff, with the options of `like`, and the file name that it came under."""
    if named == "-":
        yield "", like._replace(label=STANDARD_INPUT)
    elif named.startswith(("http://", "https://")):
        if not workspace.access.is_online:
            raise SeriesError(
                f"--offline forbids fetching {redacted(named)}", hint="save it to a file, and import that"
            )
        data = workspace.access.http(named).get_at_most(named, MAX_PATCH_BYTES + 1)
        yield unquote(urlsplit(named).path).rpartition("/")[2], like._replace(label=redacted(named), data=data)
    elif (path := workspace.start / named).is_dir() or path.name == "series":
        yield from _quilt_folder(path, named, like)
    else:
        yield path.name, like._replace(label=named, data=_read(path))


def _read(path: Path) -> bytes:
    if not path.exists():
        raise SeriesError(
            f"{path} does not exist", hint="give a diff, a folder of them, a URL, or - for standard input"
        )
    with path.open("rb") as stream:
        return stream.read(MAX_PATCH_BYTES + 1)


def _quilt_folder(path: Path, named: str, like: Foreign) -> Iterator[tuple[str, Foreign]]:
    series = next((each for each in (path, path / "series", path / "patches/series") if each.is_file()), None)
    if series is None:
        entries = [[each.name] for each in sorted(path.iterdir()) if each.name.endswith((".patch", ".diff"))]
    else:
        entries = list(filter(None, map(words_of, decode(_read(series), str(series)).splitlines())))
    if not entries:
        raise SeriesError(f"{named} holds no patches", hint="give a folder with a quilt series file or *.patch files")
    folder = series.parent if series else path
    for name, *options in entries:
        if not (folder / checked_path(name.removeprefix("./"), str(series))).exists() and (folder / "patches").is_dir():
            folder /= "patches"
        foreign = like._replace(label=name, data=_read(folder / name))
        for option in re.sub(r"-p ", "-p", " ".join(options)).split():
            if option == "-R":
                foreign = foreign._replace(reverse=not like.reverse)
            elif re.fullmatch(r"-p(\d{1,3}|ab)", option):
                foreign = foreign._replace(strip=int(option[2:].replace("ab", "1")))
            else:
                raise SeriesError(f"{series}: `{option}` follows {name}", hint="quilt knows only -pN and -R there")
        yield name.removeprefix("./"), foreign
