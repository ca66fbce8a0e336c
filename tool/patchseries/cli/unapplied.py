"""The arguments and output of `series unapplied`."""

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.plain import say, say_json


@app.command()
def unapplied(image: ImageOption = None, as_json: Json = False) -> None:
    """List the patches that are not applied."""
    from patchseries.commands.top import position

    found = position(workspace(), image)
    say_json(found) if as_json else say(*found.unapplied)
