"""The arguments and output of `series list`."""

from typing import Annotated

import typer

from patchseries.cli.shared import markdown as md
from patchseries.cli.shared.app import Json, app, complete_images, table, workspace
from patchseries.cli.shared.options import Markdown
from patchseries.cli.shared.plain import say, say_json
from patchseries.cli.shared.usage import at_most_one
from patchseries.errors import counted

_CELLS = {"listed": "x", "parked": "parked", None: "."}


@app.command("list", epilog="Example: series list --matrix --markdown")
def list_(
    image: Annotated[str | None, typer.Argument(autocompletion=complete_images)] = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Show every patch against every image.")] = False,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Show the images, one image's patches with their subjects, or which images have which patches."""
    from patchseries.commands.list_ import list_images, list_matrix, list_patches

    at_most_one({"IMAGE": image is not None, "--matrix": matrix})
    at_most_one({"--json": as_json, "--markdown": as_markdown})
    result: object
    if matrix:
        result = grid = list_matrix(workspace())
        head = ["patch", *grid.images]
        rows = [[x.patch, *(_CELLS[x.images.get(name)] for name in grid.images)] for x in grid.patches]
    elif image is None:
        result = images = list_images(workspace())
        head = ["image", "patches", "description"]
        rows = [[x.image, counted(len(x.patches), "patch"), x.description.partition("\n")[0]] for x in images]
    else:
        result = patches = list_patches(workspace(), image)
        head, rows = ["patch", "subject"], [[x.patch, x.subject] for x in patches]
    if as_json:
        say_json(result)
    elif as_markdown:
        cells = [[md.code(name), *(md.text(x) if x != _CELLS[None] else "" for x in rest)] for name, *rest in rows]
        say(*md.table(list(map(md.text, head)), cells)[1:])
    else:
        say(*table([head, *rows] if matrix else rows))
