"""The arguments and output of `series files`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.options import PatchArgument
from patchseries.cli.shared.plain import say, say_json
from patchseries.cli.shared.usage import at_most_one


@app.command()
def files(
    patch: PatchArgument = None,
    image: ImageOption = None,
    every: Annotated[bool, typer.Option("-a", "--all", help="Of every applied patch.")] = False,
    as_json: Json = False,
) -> None:
    """List the files that a patch changes, unsaved edits included."""
    from patchseries.commands.diff import diff
    from patchseries.commands.top import position

    at_most_one({"-a": every, "a patch": patch})
    opened = workspace()
    names = [*position(opened, image).applied] if every else [patch]
    paths = sorted({path for name in names for each in diff(opened, image, name) for path in each.paths})
    say_json({"files": paths}) if as_json else say(*paths)
