"""The arguments and output of `series header`."""

import sys
from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.editor import edit_text
from patchseries.cli.shared.options import PatchArgument
from patchseries.cli.shared.plain import say, say_bytes, say_json
from patchseries.cli.shared.usage import at_most_one
from patchseries.core.patch.model import to_bytes, to_text


@app.command(epilog="Example: echo 'Forwarded: no' | series header -a -s glm53-sm90 pdl-off-sm12")
def header(
    patch: PatchArgument = None,
    image: ImageOption = None,
    replace: Annotated[bool, typer.Option("-r", "--replace", help="Replace it with standard input.")] = False,
    append: Annotated[bool, typer.Option("-a", "--append", help="Add standard input to it.")] = False,
    edit: Annotated[bool, typer.Option("-e", "--edit", help="Change it in $EDITOR.")] = False,
    as_json: Json = False,
) -> None:
    """Show or change a patch's header."""
    from patchseries.commands.header import header, set_header

    at_most_one({"-r": replace, "-a": append, "-e": edit})
    opened = workspace()
    found = header(opened, image, patch)
    if edit:
        with edit_text(to_bytes(found.header)) as edited:
            found = set_header(opened, to_text(edited), image, found.patch, replacing=found.header)
    elif replace or append:
        found = set_header(opened, to_text(sys.stdin.buffer.read()), image, found.patch, append=append)
    if as_json:
        say_json(found)
    elif replace or append or edit:
        say(f"changed the header of {found.patch}")
    else:
        say_bytes(to_bytes(found.header))
