"""The arguments and output of `series push`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.options import Every, Goal, Quiet
from patchseries.cli.shared.plain import say_json
from patchseries.cli.shared.top_change import say_top_change
from patchseries.errors import SeriesError


@app.command(epilog="Example: series push -s glm53-sm90 pdl-off-sm12")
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

    change = push(workspace(), image, goal, every=every, force=force)
    say_json(change) if as_json else say_top_change("pushed", [] if quiet else change.patches, change.top)
    if change.rejects:
        raise SeriesError(
            f"{change.top} applied only in part",
            details=change.rejects,
            hint=f"make those changes by hand, then run `series refresh {change.image}`",
            code="does-not-apply",
        )
