"""The arguments and output of `series export`."""

import os
import shlex
from collections.abc import Iterator
from enum import Enum
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from patchseries.errors import UsageError, at_most_one, counted, only_for
from patchseries.export.formats import FORMATS
from patchseries.terminal.app import Platform, app, show, workspace
from patchseries.terminal.grammar import wants_json
from patchseries.terminal.options import Until, Without
from patchseries.terminal.plain import say_bytes

if TYPE_CHECKING:
    from patchseries.export.export import Exported


FormatChoice = Enum("FormatChoice", {name: name for name in FORMATS}, type=str)  # type: ignore[misc]

_IMAGES_HELP = "Default: the current folder's, or the only one. One pyz can hold several."
_OUTPUT_HELP = "A file; for wheels, an overlay or --all, a folder. `-` prints a diff or an mbox."
_SITE_HELP = "For an overlay or a diff: the folder that holds the packages, or one pin's, in the container. Repeats."


@app.command(epilog="Example: series export glm53-sm90 --format pyz -o dist/glm53-sm90.pyz")
def export(
    form: Annotated[FormatChoice, typer.Option("--format", help="What to make.")],
    output: Annotated[str, typer.Option("-o", "--output", metavar="PATH", help=_OUTPUT_HELP)],
    images: Annotated[list[str] | None, typer.Argument(help=_IMAGES_HELP)] = None,
    every: Annotated[bool, typer.Option("-a", "--all", help="Export every image into the folder PATH.")] = False,
    without: Without = None,
    until: Until = None,
    platform: Platform = None,
    site: Annotated[list[str] | None, typer.Option(metavar="[PIN=]DIR", help=_SITE_HELP)] = None,
    pin: Annotated[str | None, typer.Option("--pin", metavar="PIN", help="For an mbox: whose patches to take.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Make an overlay without what it cannot express.")] = False,
) -> None:
    """Ship a series as a pyz, wheels, an overlay, one diff, or mails for `git am`."""
    from patchseries.export.export import export, export_all, export_fleet, export_text

    image = images[0] if images else None
    sites = _sites_by_pin(site)
    choices: dict[str, Any] = {"site": sites, "pin": pin, "without": without or (), "until": until}
    for_one_image = {"IMAGE": image, "--without": without, "--until": until, "--pin": pin}
    for name, value in for_one_image.items():
        at_most_one({"--all": every, name: value is not None})
    if images and len(images) > 1:
        if form.value != "pyz" or output == "-":
            raise UsageError("only a pyz file holds several images", hint="export them one by one, or with --all")
        for_one = {"--without": without, "--until": until, "--pin": pin, "--site": site, "--platform": platform}
        only_for("an export of one image", False, for_one)
        fleet = export_fleet(workspace(), images, output)
        held = (f"  {done.image} ({counted(len(done.files), 'file')} patched)" for done in fleet.exports)
        show(fleet, f"wrote {output}", *held)
        return
    if output == "-":
        others = {"--all": every, "--json": wants_json(), "--platform": platform is not None}
        for name, given in others.items():
            at_most_one({"-o -": True, name: given})
        say_bytes(export_text(workspace(), image, form.value, **choices))
        return
    shared: dict[str, Any] = {"platform": platform, "force": force}
    if every:
        at_most_one({"--all": True, "--site PIN=DIR": any(sites or ())})
        found = export_all(workspace(), form.value, output, site=(sites or {}).get(""), **shared)
        paths = [os.path.join(output, os.path.basename(done.output)) for done in found.exports]
        show(found, *chain(*map(_lines, found.exports, paths)))
    else:
        done = export(workspace(), image, form.value, output, **choices, **shared)
        show(done, *_lines(done, output))


def _sites_by_pin(values: list[str] | None) -> dict[str, str] | None:
    """A folder that is for all pins has the key ""."""
    sites: dict[str, str] = {}
    for value in values or ():
        pin, _, folder = ("", "", value) if value.startswith("/") or "=" not in value else value.partition("=")
        if pin in sites:
            raise UsageError(f"--site is given twice{pin and ' for '}{pin}", hint="give --site PIN=DIR for each pin")
        sites[pin] = folder
    return sites or None


def _lines(done: "Exported", path: str) -> Iterator[str]:
    if done.format == "wheel":
        yield from (f"wrote {os.path.join(path, name)}" for name in done.files)
    else:
        yield f"wrote {path} ({counted(len(done.files), 'file')} patched)"
    yield from (f"  {name} was left out" for name in done.left_out)
    yield from (f"-v {shlex.quote(mount)}" for mount in done.mounts)
