"""The arguments and output of `series rename`."""

from patchseries.cli.shared.app import ImageOption, app, workspace
from patchseries.cli.shared.options import PatchOption
from patchseries.cli.shared.plain import say


@app.command()
def rename(new_name: str, image: ImageOption = None, patch: PatchOption = None) -> None:
    """Rename a patch, in every series that lists it."""
    from patchseries.commands.rename import rename

    say("renamed {} to {}".format(*rename(workspace(), new_name, image, patch)))
