"""The arguments and output of `series init`."""

from patchseries.cli.shared.app import (
    app,
    reporter,
    start_folder,
)
from patchseries.cli.shared.plain import say


@app.command()
def init() -> None:
    """Start a repository here."""
    from patchseries.commands.init import init

    say(f"started a repository in {init(start_folder(), reporter)}", "next: series pin add vllm==VERSION")
