"""What a command's module needs: the app to add itself to, the workspace, and the parameters that most take."""

import signal
from typing import Annotated

import typer

from patchseries.repo.workspace import Workspace
from patchseries.terminal.grammar import App, global_options, wants_json
from patchseries.terminal.plain import say, say_json
from patchseries.terminal.progress import TerminalReporter

app = App(rich_markup_mode=None)
reporter = TerminalReporter()


def workspace(answers: str | None = None) -> Workspace:
    """Open the repository with the global options that were given."""
    return Workspace(**global_options, answers=answers, reporter=reporter)


def stop_as_on_ctrl_c() -> None:
    """Let a kill or a closed terminal unwind the command, so that it can put things back."""
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)


Image = Annotated[str | None, typer.Argument(help="Default: the current folder's, or the only one.")]
ImageOption = Annotated[
    str | None,
    typer.Option(
        "-s",
        "--series",
        metavar="IMAGE",
        help="The image. Default: the current folder's, or the only one.",
    ),
]
AnswersFile = Annotated[
    str | None, typer.Option("--answers", metavar="FILE", help="Keep remembered answers in this file, to commit it.")
]
Force = Annotated[bool, typer.Option("-f", "--force", help="Discard unsaved edits.")]
Platform = Annotated[
    str | None,
    typer.Option(metavar="OS/ARCH", help="Take this platform's wheel or container image, such as linux/arm64."),
]


def show(result: object, *lines: str) -> None:
    """Print the lines, or under --json the result."""
    say_json(result) if wants_json() else say(*lines)


def table(rows: list[list[str]]) -> list[str]:
    """Rows as lines, with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
