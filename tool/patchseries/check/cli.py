"""The arguments and output of `series check`."""

from typing import Annotated

import typer

from patchseries.errors import counted, describe
from patchseries.terminal.app import app, reporter, show, workspace


@app.command(epilog="Example: series check --quick glm53-sm90")
def check(
    images: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Skip the type checker and the downloads it needs.")] = False,
    pedantic: Annotated[bool, typer.Option("--pedantic", help="Also warn of values that may be None.")] = False,
) -> None:
    """Check that every series applies, and that nothing is broken, stale or unused."""
    from patchseries.check.check import check

    report = check(workspace(), images or (), quick=quick, pedantic=pedantic)
    for warning in report.warnings:
        reporter.warn(warning)
    for error in report.errors:
        reporter.show(describe(error))
    lines = [f"{image}: {'applies' if passed else 'FAILED'}" for image, passed in report.images.items()]
    show(report, *lines, f"check failed: {counted(len(report.errors), 'error')}" if report.errors else "check passed")
    raise typer.Exit(1 if report.errors else 0)
