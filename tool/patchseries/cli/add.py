"""The arguments and output of `series add`."""

from patchseries.cli.shared.app import ImageOption, Json, app, reporter, workspace
from patchseries.cli.shared.options import Files
from patchseries.cli.shared.plain import say_json


@app.command()
def add(paths: Files, image: ImageOption = None, as_json: Json = False) -> None:
    """Do nothing: refresh sees every change by itself."""
    from patchseries.commands.add import add

    found = add(workspace(), paths, image)
    if as_json:
        say_json(found)
    reporter.note("no need to add files: `series refresh` sees every change")
