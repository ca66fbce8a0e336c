"""The arguments and output of `series add`."""

from patchseries.cli.shared.app import ImageOption, app, reporter, workspace
from patchseries.cli.shared.options import Files


@app.command()
def add(paths: Files, image: ImageOption = None) -> None:
    """Do nothing: refresh sees every change by itself."""
    from patchseries.commands.add import add

    add(workspace(), paths, image)
    reporter.note("no need to add files: `series refresh` sees every change")
