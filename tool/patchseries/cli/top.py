"""The arguments and output of `series top`."""

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.plain import say, say_json
from patchseries.errors import SeriesError


@app.command()
def top(image: ImageOption = None, as_json: Json = False) -> None:
    """Name the top patch. Exits 1 if none is applied."""
    from patchseries.commands.top import position

    found = position(workspace(), image)
    say_json(found) if as_json else say(*found.applied[-1:])
    if found.top is None:
        command = "push" if found.unapplied else "new NAME"
        raise SeriesError(
            f"no patch is applied in vendor/{found.image}",
            hint=f"run `series {command} -s {found.image}`",
            code="no-patch-applied",
        )
