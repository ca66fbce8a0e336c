"""The arguments and output of `series files`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.options import PatchArgument
from patchseries.cli.shared.plain import say, say_json


@app.command()
def files(
    patch: PatchArgument = None,
    image: ImageOption = None,
    every: Annotated[bool, typer.Option("-a", "--all", help="Of every applied patch.")] = False,
    as_json: Json = False,
) -> None:
    """List the files that a patch changes, unsaved edits included."""
    from patchseries.commands.files import files

    found = files(workspace(), image, patch, every=every)
    say_json(found) if as_json else say(*found.files)
