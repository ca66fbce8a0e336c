"""The arguments and output of `series delete`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import Force, ImageOption, Json, app, workspace
from patchseries.cli.shared.options import PatchArgument
from patchseries.cli.shared.plain import say, say_json


@app.command(epilog="Example: series delete --everywhere vllm/pdl-off-sm12")
def delete(
    patch: PatchArgument = None,
    image: ImageOption = None,
    following: Annotated[bool, typer.Option("-n", "--next", help="The next unapplied patch.")] = False,
    remove: Annotated[bool, typer.Option("-r", "--remove", help="Remove its file too.")] = False,
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Take it out of every series, and remove its file.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Take a patch out of a series, popping it if it is on top."""
    from patchseries.commands.delete import delete

    done = delete(
        workspace(), image, patch, following=following, everywhere=everywhere, remove_file=remove, force=force
    )
    if as_json:
        say_json(done)
        return
    say(*(f"took {done.patch} out of {each}" for each in done.images))
    if done.file_removed:
        say(f"removed patches/{done.patch}")
