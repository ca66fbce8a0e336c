"""The output of `apply`, `status` and `revert`. Standard library only: the pyz prints it too."""

from patchseries.errors import counted
from patchseries.install.outcome import Status, Written
from patchseries.terminal.plain import say, say_json


def show_target(command: str, result: Status | Written, as_json: bool) -> int:
    """Print the result of apply, status or revert, and give the exit status."""
    if isinstance(result, Status):
        what, notes = str(result.state), result.notes
    else:
        verb, notes = (
            {"apply": "applied", "revert": "reverted"}[command],
            [f"{x} was left out" for x in result.left_out],
        )
        what = f"{verb}, {counted(len(result.files), 'file')}" if result.files else f"already {verb}, nothing to do"
    if as_json:
        say_json(result)
    else:
        where = f" in {', '.join(result.locations)}" if result.locations else ""
        say(f"{result.image}: {what}{where} (fingerprint {result.fingerprint})")
        say(*(f"  {note}" for note in notes))
    return int(isinstance(result, Status) and result.state != "applied")
