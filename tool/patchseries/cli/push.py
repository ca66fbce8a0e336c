"""The arguments and output of `series push`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.options import Every, Goal, Quiet
from patchseries.cli.shared.plain import say_json
from patchseries.cli.shared.top_change import say_top_change
from patchseries.cli.shared.usage import at_most_one
from patchseries.errors import SeriesError


@app.command()
def push(
    goal: Goal = None,
    image: ImageOption = None,
    every: Every = False,
    force: Annotated[bool, typer.Option("-f", "--force", help="Apply the hunks that match; write .rej files.")] = False,
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Apply the next patch, so many, or all up to the one named."""
    from patchseries.commands.push import push

    at_most_one({"-a": every, "a count or a patch": goal})
    moved = push(workspace(), image, goal, every=every, force=force)
    say_json(moved) if as_json else say_top_change("pushed", [] if quiet else moved.patches, moved.top)
    if moved.rejects:
        raise SeriesError(
            f"{moved.top} applied only in part",
            details=moved.rejects,
            hint="make those changes by hand, then run `series refresh`",
        )
