"""export."""

import shlex
from enum import Enum
from typing import Annotated

import typer

from patchseries.cli.shared.app import Image, Json, Platform, SameImage, app, one_image, reporter, workspace
from patchseries.cli.shared.plain import say, say_bytes, say_json
from patchseries.errors import UsageError, counted


class Format(str, Enum):
    pyz = "pyz"
    wheel = "wheel"
    overlay = "overlay"
    diff = "diff"


@app.command()
def export(
    form: Annotated[Format, typer.Option("--format", help="What to make.")],
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="PATH", help="A file; for wheel and overlay a folder; - prints a diff."),
    ],
    image: Image = None,
    series: SameImage = None,
    platform: Platform = None,
    site: Annotated[
        str, typer.Option(metavar="DIR", help="For an overlay's mount flags: site-packages in the container.")
    ] = "/usr/local/lib/python3.12/dist-packages",
    force: Annotated[bool, typer.Option("--force", help="Make an overlay without what it cannot express.")] = False,
    as_json: Json = False,
) -> None:
    """Ship a series as a pyz, wheels, an overlay or one diff."""
    from patchseries.commands.export import export, whole_diff

    image = one_image(image, series)
    if platform and form != Format.wheel:
        raise UsageError("--platform is for wheels; the other formats serve every platform", hint="leave it out")
    if output == "-":
        if form != Format.diff or as_json:
            raise UsageError("only a diff can go to standard output", hint="give -o a path")
        say_bytes(whole_diff(workspace(), image))
        return
    done = export(workspace(), image, form.value, output, platform=platform, force=force)
    mounts = [f"{done.output}/{path}:{site.rstrip('/')}/{path}:ro" for path in done.files if form == Format.overlay]
    if as_json:
        say_json(done._asdict() | {"mounts": mounts})
    elif form == Format.wheel:
        say(*(f"wrote {output.rstrip('/')}/{name}" for name in done.files))
    else:
        say(f"wrote {output} ({counted(len(done.files), 'file')} patched)", *(f"-v {shlex.quote(x)}" for x in mounts))
    if form == Format.overlay:
        reporter.note(
            "an overlay cannot check that the image holds the pinned release, update RECORD, delete files, "
            "or notice prebuilt modules; a pyz does all four"
        )
