"""The arguments and output of `series header`."""

import sys
from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.editor import edit_text
from patchseries.cli.shared.options import PatchArgument
from patchseries.cli.shared.plain import say, say_bytes, say_json
from patchseries.cli.shared.usage import at_most_one
from patchseries.core.patch.model import to_text


@app.command()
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
    name, text = header(opened, image, patch)
    if edit:
        with edit_text(text) as edited:
            set_header(opened, edited, image, name)
    elif replace or append:
        set_header(opened, sys.stdin.buffer.read(), image, name, append=append)
    if as_json:
        say_json({"patch": name, "header": to_text(header(opened, image, name)[1])})
    else:
        say(f"changed the header of {name}") if replace or append or edit else say_bytes(text)
