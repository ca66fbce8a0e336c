"""The arguments and output of `series review`."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.cli.shared import reports
from patchseries.cli.shared.app import (
    Json,
    app,
    workspace,
)
from patchseries.cli.shared.options import Markdown
from patchseries.cli.shared.plain import say, say_json
from patchseries.cli.shared.usage import at_most_one

if TYPE_CHECKING:
    pass


@app.command()
def review(
    revision: Annotated[str, typer.Argument(metavar="[REV]", help="A git revision.")] = "HEAD",
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Show what changed in the patches since a git revision, without the line-number noise."""
    from patchseries.commands.review import review

    at_most_one({"--json": as_json, "--markdown": as_markdown})
    result = review(workspace(), revision)
    if as_json:
        say_json(result)
    else:
        say(*reports.review_lines(result, as_markdown))
