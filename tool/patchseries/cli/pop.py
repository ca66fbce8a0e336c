"""The arguments and output of `series pop`."""

from patchseries.cli.shared.app import Force, ImageOption, Json, app, workspace
from patchseries.cli.shared.options import Every, Goal, Quiet
from patchseries.cli.shared.plain import say_json
from patchseries.cli.shared.top_change import say_top_change
from patchseries.cli.shared.usage import at_most_one


@app.command()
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

    at_most_one({"-a": every, "a count or a patch": goal})
    moved = pop(workspace(), image, goal, every=every, force=force)
    say_json(moved) if as_json else say_top_change("popped", [] if quiet else moved.patches, moved.top)
