"""The arguments and output of `series list`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import (
    Json,
    app,
    complete_images,
    table,
    workspace,
)
from patchseries.cli.shared.plain import say, say_json
from patchseries.errors import counted


@app.command("list")
def list_(
    image: Annotated[str | None, typer.Argument(autocompletion=complete_images)] = None, as_json: Json = False
) -> None:
    """Show the images, or one image's patches with their subjects."""
    from patchseries.commands.list_ import list_images, list_patches

    if image is None:
        images = list_images(workspace())
        result: object = {"images": images}
        rows = [[x.image, counted(len(x.patches), "patch"), x.description.partition("\n")[0]] for x in images]
    else:
        patches = list_patches(workspace(), image)
        result, rows = {"image": image, "patches": patches}, [[x.patch, x.subject] for x in patches]
    if as_json:
        say_json(result)
    else:
        say(*table(rows))
