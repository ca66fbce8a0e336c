"""The arguments and output of `series delete`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import Force, ImageOption, app, workspace
from patchseries.cli.shared.options import PatchArgument
from patchseries.cli.shared.plain import say
from patchseries.cli.shared.usage import at_most_one


@app.command()
def delete(
    patch: PatchArgument = None,
    image: ImageOption = None,
    following: Annotated[bool, typer.Option("-n", "--next", help="The next unapplied patch.")] = False,
    remove: Annotated[bool, typer.Option("-r", "--remove", help="Remove its file too.")] = False,
    force: Force = False,
) -> None:
    """Take a patch out of a series, popping it if it is on top."""
    from patchseries.commands.delete import delete

    at_most_one({"-n": following, "a patch": patch})
    done = delete(workspace(), image, patch, following=following, remove_file=remove, force=force)
    say(f"took {done.patch} out of {done.image}")
