"""The arguments and output of `series init`."""

from patchseries.cli.shared.app import Json, app, reporter, start_folder
from patchseries.cli.shared.plain import say, say_json


@app.command()
def init(as_json: Json = False) -> None:
    """Start a repository here."""
    from patchseries.commands.init import init

    made = init(start_folder(), reporter)
    say_json(made) if as_json else say(f"started a repository in {made.root}", "next: series pin add vllm==VERSION")
