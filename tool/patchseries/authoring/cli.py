"""The arguments and output of the commands that write patches. `refresh` is in `move/cli.py`, with `--to`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.errors import SeriesError, at_most_one
from patchseries.model.patch.values import to_bytes, to_text
from patchseries.terminal.app import Force, ImageOption, app, reporter, show, workspace
from patchseries.terminal.colour import say_diff_bytes
from patchseries.terminal.editor import edit_files, edit_text
from patchseries.terminal.grammar import CommandWithoutJson, wants_json
from patchseries.terminal.plain import say_bytes, say_json

if TYPE_CHECKING:
    from patchseries.authoring.push_pop import TopChange

PatchArgument = Annotated[str | None, typer.Argument(help="Default: the top one.")]
PatchOption = Annotated[str | None, typer.Option("-P", metavar="PATCH", help="Default: the top one.")]
Goal = Annotated[
    str | None,
    typer.Argument(
        metavar="[COUNT|PATCH]",
    ),
]
Every = Annotated[bool, typer.Option("-a", "--all", help="All of them.")]
Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Say only where the top now is.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE...")]


@app.command(epilog="Example: series new -s glm53-sm90 vllm/wider-tile -m 'Use a wider tile on SM90'")
def new(
    name: Annotated[str, typer.Argument(help="PIN/NAME, or NAME where the pin is plain.")],
    image: ImageOption = None,
    pin: Annotated[str | None, typer.Option(metavar="PIN", help="The pin that it patches.")] = None,
    message: Annotated[str, typer.Option("-m", "--message", metavar="TEXT", help="Its subject, and why.")] = "",
) -> None:
    """Start a patch above the top one. A new image starts this way too."""
    from patchseries.authoring.new import new

    made = new(workspace(), name, image, pin=pin, message=message)
    show(
        made, f"{made.patch} is now on top; edit files in vendor/{made.image}/, then run `series refresh {made.image}`"
    )


@app.command(epilog="Example: series push -s glm53-sm90 pdl-off-sm12")
def push(
    goal: Goal = None,
    image: ImageOption = None,
    every: Every = False,
    force: Annotated[bool, typer.Option("-f", "--force", help="Apply the hunks that match; write .rej files.")] = False,
    quiet: Quiet = False,
) -> None:
    """Apply the next patch, so many, or all up to the one named."""
    from patchseries.authoring.push_pop import push

    change = push(workspace(), image, goal, every=every, force=force)
    _show_top_change(change, "pushed", quiet)
    if change.rejects:
        raise SeriesError(
            f"{change.top} applied only in part",
            details=change.rejects,
            hint=f"make those changes by hand, then run `series refresh {change.image}`",
            code="does-not-apply",
        )


@app.command(epilog="Example: series pop -s glm53-sm90 pdl-off-sm12")
def pop(
    goal: Goal = None, image: ImageOption = None, every: Every = False, force: Force = False, quiet: Quiet = False
) -> None:
    """Take off the top patch, so many, or all above the one named."""
    from patchseries.authoring.push_pop import pop

    _show_top_change(pop(workspace(), image, goal, every=every, force=force), "popped", quiet)


def _show_top_change(change: "TopChange", verb: str, quiet: bool) -> None:
    steps = [] if quiet else [f"{verb} {name}" for name in change.patches]
    show(change, *steps, f"now at {change.top}" if change.top else "no patch is applied")


@app.command()
def top(image: ImageOption = None) -> None:
    """Name the top patch. Exits 1 if none is applied."""
    from patchseries.authoring.position import position

    found = position(workspace(), image)
    show(found, *found.applied[-1:])
    if found.top is None:
        command = "push" if found.unapplied else "new NAME"
        raise SeriesError(
            f"no patch is applied in vendor/{found.image}",
            hint=f"run `series {command} -s {found.image}`",
            code="no-patch-applied",
        )


@app.command()
def applied(image: ImageOption = None) -> None:
    """List the applied patches."""
    from patchseries.authoring.position import position

    found = position(workspace(), image)
    show(found, *found.applied)


@app.command()
def unapplied(image: ImageOption = None) -> None:
    """List the patches that are not applied."""
    from patchseries.authoring.position import position

    found = position(workspace(), image)
    show(found, *found.unapplied)


@app.command(epilog="Example: series diff -z -s glm53-sm90")
def diff(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="Default: all.")] = None,
    image: ImageOption = None,
    patch: PatchOption = None,
    unsaved: Annotated[bool, typer.Option("-z", "--unsaved", help="Only the edits since the last refresh.")] = False,
) -> None:
    """Show the top patch as `refresh` would write it."""
    from patchseries.authoring.diff import diff

    found = diff(workspace(), image, patch, paths or (), unsaved=unsaved)
    say_json(found) if wants_json() else say_diff_bytes(to_bytes(found.diff))


@app.command()
def files(
    patch: PatchArgument = None,
    image: ImageOption = None,
    every: Annotated[bool, typer.Option("-a", "--all", help="Of every applied patch.")] = False,
) -> None:
    """List the files that a patch changes, unsaved edits included."""
    from patchseries.authoring.diff import files

    found = files(workspace(), image, patch, every=every)
    show(found, *found.files)


@app.command(epilog="Example: echo 'Forwarded: no' | series header -a -s glm53-sm90 pdl-off-sm12")
def header(
    patch: PatchArgument = None,
    image: ImageOption = None,
    replace: Annotated[bool, typer.Option("-r", "--replace", help="Replace it with standard input.")] = False,
    append: Annotated[bool, typer.Option("-a", "--append", help="Add standard input to it.")] = False,
    edit: Annotated[bool, typer.Option("-e", "--edit", help="Change it in $EDITOR.")] = False,
    test_command: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Set its Test-Command. An empty one removes the field.")
    ] = None,
) -> None:
    """Show or change a patch's header."""
    from patchseries.authoring.header import header, set_header, set_test_command

    changes = {"-r": replace, "-a": append, "-e": edit, "--test-command": test_command is not None}
    at_most_one(changes)
    opened = workspace()
    found = header(opened, image, patch)
    if edit:
        with edit_text(to_bytes(found.header)) as edited:
            found = set_header(opened, to_text(edited), image, found.patch, replacing=found.header)
    elif replace or append:
        found = set_header(opened, to_text(sys.stdin.buffer.read()), image, found.patch, append=append)
    elif test_command is not None:
        found = set_test_command(opened, test_command, image, found.patch)
    if wants_json() or any(changes.values()):
        show(found, f"changed the header of {found.patch}")
    else:
        say_bytes(to_bytes(found.header))


@app.command(epilog="Example: series rename -s glm53-sm90 -P pdl-off-sm12 no-pdl-on-sm12")
def rename(
    new_name: Annotated[str, typer.Argument(metavar="NAME", help="The new name; the pin stays.")],
    image: ImageOption = None,
    patch: PatchOption = None,
) -> None:
    """Rename a patch, in every series that lists it."""
    from patchseries.authoring.rename import rename

    done = rename(workspace(), new_name, image, patch)
    show(done, f"renamed {done.old} to {done.new}")


@app.command(epilog="Example: series delete --everywhere vllm/pdl-off-sm12")
def delete(
    patch: PatchArgument = None,
    image: ImageOption = None,
    following: Annotated[bool, typer.Option("-n", "--next", help="The next unapplied patch.")] = False,
    remove: Annotated[bool, typer.Option("-r", "--remove", help="Remove its file too.")] = False,
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Take it out of every series, and remove its file.")
    ] = False,
    force: Force = False,
) -> None:
    """Take a patch out of a series, popping it if it is on top."""
    from patchseries.authoring.delete import delete

    done = delete(
        workspace(), image, patch, following=following, everywhere=everywhere, remove_file=remove, force=force
    )
    removed = [f"removed patches/{done.patch}"] if done.file_removed else []
    show(done, *(f"took {done.patch} out of {each}" for each in done.images), *removed)


@app.command()
def add(paths: Files, image: ImageOption = None) -> None:
    """Do nothing: refresh sees every change by itself."""
    from patchseries.authoring.edit import add

    show(add(workspace(), paths, image))
    reporter.note("no need to add files: `series refresh` sees every change")


@app.command(cls=CommandWithoutJson)
def edit(paths: Files, image: ImageOption = None) -> None:
    """Open files of vendor/IMAGE/ in $EDITOR."""
    from patchseries.authoring.edit import files_to_edit

    found = files_to_edit(workspace(), paths, image).files
    for path in found:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    edit_files(found)
