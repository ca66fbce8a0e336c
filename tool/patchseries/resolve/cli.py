"""The arguments and output of `series resolve`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from patchseries.errors import UsageError, at_most_one, counted, only_for, printable
from patchseries.restack.conflict_output import open_lines, ways_to_settle
from patchseries.terminal.app import AnswersFile, Force, app, reporter, show, workspace
from patchseries.terminal.colour import wants_colour
from patchseries.terminal.grammar import Command, wants_json
from patchseries.terminal.plain import say, say_json

if TYPE_CHECKING:
    from patchseries.conflicts.blocks import Side
    from patchseries.resolve.resolve import BlockText, Resolution

_EXAMPLES = """\
Examples:
  series resolve
  series resolve --brief
  series resolve vllm/envs.py:412 --take both
  series resolve --reason upstream-fixed --take upstream
  series resolve --tool vimdiff"""
_SIDE_OF_KEY: "dict[str, Side]" = {"u": "upstream", "p": "patch", "b": "both"}


class Take(str, Enum):
    upstream = "upstream"
    patch = "patch"
    both = "both"


class _OptionalToolValue(Command):
    """typer has no option whose value may be left out, so a bare --tool is given an empty one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        is_bare = [i < end and x == "--tool" and "".join(args[i + 1 : i + 2])[:1] in "-" for i, x in enumerate(args)]
        return super().parse_args(ctx, ["--tool=" if bare else word for word, bare in zip(args, is_bare, strict=True)])


@app.command(cls=_OptionalToolValue, epilog=_EXAMPLES)
def resolve(
    places: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE[:LINE]]...", help="Only these files, or the blocks at these lines."),
    ] = None,
    reasons: Annotated[
        list[str] | None, typer.Option("--reason", metavar="CODE", help="Only blocks with this reason code. Repeats.")
    ] = None,
    take: Annotated[Take | None, typer.Option(help="Keep this side of each block; both puts upstream's first.")] = None,
    tool: Annotated[
        str | None, typer.Option(metavar="[COMMAND]", help="Run a merge tool on each file. Default: git's merge.tool.")
    ] = None,
    interactive: Annotated[
        bool, typer.Option("-i", "--interactive", help="Show each block, and take one key.")
    ] = False,
    brief: Annotated[
        bool, typer.Option("--brief", help="Print all that is needed to settle the patch, as Markdown.")
    ] = False,
    again: Annotated[
        str | None, typer.Option("--redo", metavar="PATCH", help="Forget how it was settled, and reopen it.")
    ] = None,
    force: Force = False,
    answers: AnswersFile = None,
) -> None:
    """List the open conflicts of a waiting move or merge, or settle them."""
    from patchseries.resolve.resolve import resolve

    whole_patch = {"--brief": brief, "--redo": again is not None}
    at_most_one({"--take": take, "--tool": tool is not None, "-i": interactive, **whole_patch})
    at_most_one({"-i": interactive, "--json": wants_json()})
    at_most_one({"FILE or --reason": places or reasons, **whole_patch})
    only_for("--redo", again is not None, {"--force": force, "--answers": answers is not None})
    if again is not None:
        _redo(again, force, answers)
        return
    if brief:
        _brief()
        return
    if interactive:
        done = _walk(places or (), reasons or ())
    else:
        done = resolve(workspace(), places or (), reasons=reasons or (), take=take.value if take else None, tool=tool)
    if wants_json():
        say_json(done)
        return
    blocks = [each for each in done.open if each.has_markers]
    if done.settled:
        say(f"settled {counted(len(done.settled), 'block')}")
    say(f"{done.patch}: {counted(len(blocks), 'block')} open" if blocks else f"{done.patch}: no block is open")
    say(*open_lines(done.folder, done.open))
    if len(blocks) < len(done.open):
        reporter.note("what has no markers stays listed until `series refresh --continue` has checked it again")
    for line in ways_to_settle(done.open, needs_test=done.needs_test) if not done.settled or not blocks else ():
        reporter.show(line)


def _brief() -> None:
    from patchseries.resolve.brief import brief
    from patchseries.resolve.brief_markdown import brief_markdown

    done = brief(workspace())
    show(done, brief_markdown(done).removesuffix("\n"))


def _redo(patch: str, force: bool, answers: str | None) -> None:
    from patchseries.resolve.resolve import redo
    from patchseries.restack.output import show_move

    done = redo(workspace(answers), patch, force=force)
    if done.move:
        show_move(done.move, result=done)
    show(done, f"forgot how {done.patch} was settled; the next move will ask again")


def _walk(places: Sequence[str], reasons: Sequence[str]) -> "Resolution":
    """Each answer is saved at once, so that quitting loses nothing."""
    from patchseries.resolve.resolve import block_texts, resolve
    from patchseries.terminal.editor import edit_files

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("-i needs a terminal", hint="use --take or --tool in a script")
    opened = workspace()
    start, settled = resolve(opened), []
    queue = [text.identity for text in block_texts(opened, places, reasons=reasons)]
    for number, identity in enumerate(queue, 1):
        # Blocks are found anew, since an answer shifts those below it. Equal ones are counted from the end.
        alike = [text for text in block_texts(opened) if text.identity == identity]
        if len(alike) < (remaining := queue[number - 1 :].count(identity)):
            continue
        text = alike[-remaining]
        _show_block(text, start, f"[{number}/{len(queue)}]")
        key = _ask("take [u]pstream, [p]atch or [b]oth; [e]dit, [s]kip or [q]uit? ", "upbesq")
        if key == "q":
            break
        if key == "e":
            edit_files([str(opened.root / start.folder / text.conflict.path)])
        elif key in _SIDE_OF_KEY:
            place = f"{opened.root / start.folder / text.conflict.path}:{text.conflict.line}"
            settled += resolve(opened, [place], take=_SIDE_OF_KEY[key]).settled
    return replace(resolve(opened), settled=settled)


def _show_block(text: "BlockText", state: "Resolution", position: str) -> None:
    def paint(lines: Sequence[str], colour: str | None = None, *, bold: bool = False) -> None:
        for line in lines:
            typer.secho(printable(line), fg=colour, bold=bold, color=wants_colour())

    paint(["", f"{position} {next(open_lines(state.folder, [text.conflict]))}"], bold=True)
    paint(text.above)
    for heading, lines, colour in (
        (f"<<<<<<< upstream: {state.labels.upstream}", text.upstream, "cyan"),
        (f"||||||| base: {state.labels.base}", text.base, "yellow"),
        (f"======= patch: {state.labels.patch}", text.patch, "green"),
    ):
        paint([heading], colour, bold=True)
        paint(lines, colour)
    paint([">>>>>>>"], bold=True)
    paint(text.below)


def _ask(question: str, keys: str) -> str:
    typer.echo(question, nl=False)
    while (key := typer.getchar().lower()[:1] or "q") not in keys:
        pass
    typer.echo(key)
    return key
