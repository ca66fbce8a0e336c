"""The arguments and output of `series applied`."""

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.plain import say, say_json


@app.command()
def applied(image: ImageOption = None, as_json: Json = False) -> None:
    """List the applied patches."""
    from patchseries.commands.top import position

    found = position(workspace(), image)
    say_json(found) if as_json else say(*found.applied)
