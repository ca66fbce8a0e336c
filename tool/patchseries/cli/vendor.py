"""The arguments and output of `series vendor`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import (
    Json,
    app,
    complete_pins,
    workspace,
)
from patchseries.cli.shared.plain import say, say_json
from patchseries.errors import counted


@app.command(epilog="Example: series vendor --save trees.zip")
def vendor(
    pins: Annotated[list[str] | None, typer.Argument(autocompletion=complete_pins, help="Default: all.")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Read whole wheels and container images, and check their digests.")
    ] = False,
    save: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the trees to this file.")] = None,
    restore: Annotated[str | None, typer.Option(metavar="FILE", help="Take the trees from a saved file.")] = None,
    as_json: Json = False,
) -> None:
    """Fill the cache for offline work."""
    from patchseries.commands.vendor import vendor

    done = vendor(workspace(), pins or (), full=full, save=save, restore=restore)
    if as_json:
        say_json(done)
    else:
        say(*(f"{row.pin} {row.version}: {counted(row.files, 'file')} verified and cached" for row in done.pins))
        say(*[f"saved to {save}"] * bool(save))
