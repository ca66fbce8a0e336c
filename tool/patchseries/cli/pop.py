"""The arguments and output of `series pop`."""

from patchseries.cli.shared.app import Force, ImageOption, Json, app, workspace
from patchseries.cli.shared.options import Every, Goal, Quiet
from patchseries.cli.shared.plain import say_json
from patchseries.cli.shared.top_change import say_top_change


@app.command(epilog="Example: series pop -s glm53-sm90 pdl-off-sm12")
def pop(
    goal: Goal = None,
    image: ImageOption = None,
    every: Every = False,
    force: Force = False,
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Take off the top patch, so many, or all above the one named."""
    from patchseries.commands.pop import pop

    change = pop(workspace(), image, goal, every=every, force=force)
    say_json(change) if as_json else say_top_change("popped", [] if quiet else change.patches, change.top)
