"""The commands that quilt users know."""

import os
import sys
from typing import Annotated

import typer

from patchseries.cli.app import Force, ImageOption, Json, app, complete_patches, reporter, workspace
from patchseries.cli.editor import edit_files, edit_text
from patchseries.cli.plain import say, say_bytes, say_json
from patchseries.cli.usage import at_most_one
from patchseries.core.model import to_text
from patchseries.errors import SeriesError, counted

PatchArgument = Annotated[str | None, typer.Argument(autocompletion=complete_patches, help="Default: the top one.")]
PatchOption = Annotated[
    str | None, typer.Option("-P", metavar="PATCH", autocompletion=complete_patches, help="Default: the top one.")
]
Goal = Annotated[str | None, typer.Argument(metavar="[COUNT|PATCH]", autocompletion=complete_patches)]
Every = Annotated[bool, typer.Option("-a", "--all", help="All of them.")]
Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Say only where the top now is.")]


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="PIN/NAME, or NAME where the pin is plain.")],
    image: ImageOption = None,
    pin: Annotated[str | None, typer.Option(metavar="PIN", help="The pin that it patches.")] = None,
    message: Annotated[str, typer.Option("-m", "--message", metavar="TEXT", help="Its subject, and why.")] = "",
    as_json: Json = False,
) -> None:
    """Start a patch above the top one. A new image starts this way too."""
    from patchseries.commands.naming import new

    made = new(workspace(), name, image, pin=pin, message=message)
    if as_json:
        say_json(made)
    else:
        say(f"{made.patch} is now on top; edit files in vendor/{made.image}/, then run `series refresh {made.image}`")


def refresh_top(image: str | None, force: bool, as_json: bool) -> None:
    from patchseries.commands.refreshing import refresh

    done = refresh(workspace(), image, force=force)
    if as_json:
        say_json(done)
    else:
        say(
            f"refreshed {done.patch} ({counted(len(done.files), 'file')})"
            if done.changed
            else f"{done.patch} is unchanged"
        )
        say(*(f"carried {name} along" for name in done.carried))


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
    from patchseries.commands.pushing import push

    at_most_one({"-a": every, "a count or a patch": goal})
    moved = push(workspace(), image, goal, every=every, force=force)
    say_json(moved) if as_json else _say_moved("pushed", [] if quiet else moved.patches, moved.top)
    if moved.rejects:
        raise SeriesError(
            f"{moved.top} applied only in part",
            details=moved.rejects,
            hint="make those changes by hand, then run `series refresh`",
        )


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
    from patchseries.commands.pushing import pop

    at_most_one({"-a": every, "a count or a patch": goal})
    moved = pop(workspace(), image, goal, every=every, force=force)
    say_json(moved) if as_json else _say_moved("popped", [] if quiet else moved.patches, moved.top)


def _say_moved(verb: str, names: list[str], top: str | None) -> None:
    say(*(f"{verb} {name}" for name in names), f"now at {top}" if top else "no patch is applied")


@app.command()
def top(image: ImageOption = None, as_json: Json = False) -> None:
    """Name the top patch. Exits 1 if none is applied."""
    from patchseries.commands.pushing import position

    found = position(workspace(), image)
    say_json(found) if as_json else say(*found.applied[-1:])
    if found.top is None:
        raise SeriesError(f"no patch is applied in vendor/{found.image}", hint="run `series push` or `series new NAME`")


@app.command()
def applied(image: ImageOption = None, as_json: Json = False) -> None:
    """List the applied patches."""
    from patchseries.commands.pushing import position

    found = position(workspace(), image)
    say_json(found) if as_json else say(*found.applied)


@app.command()
def unapplied(image: ImageOption = None, as_json: Json = False) -> None:
    """List the patches that are not applied."""
    from patchseries.commands.pushing import position

    found = position(workspace(), image)
    say_json(found) if as_json else say(*found.unapplied)


@app.command()
def diff(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="Default: all.")] = None,
    image: ImageOption = None,
    patch: PatchOption = None,
    unsaved: Annotated[bool, typer.Option("-z", "--unsaved", help="Only the edits since the last refresh.")] = False,
    as_json: Json = False,
) -> None:
    """Show the top patch as `refresh` would write it."""
    from patchseries.commands.refreshing import diff
    from patchseries.core.render import render_diffs

    at_most_one({"-P": patch, "-z": unsaved})
    text = render_diffs(diff(workspace(), image, patch, paths or (), unsaved=unsaved))
    say_json({"diff": to_text(text)}) if as_json else say_bytes(text)


@app.command()
def files(
    patch: PatchArgument = None,
    image: ImageOption = None,
    every: Annotated[bool, typer.Option("-a", "--all", help="Of every applied patch.")] = False,
    as_json: Json = False,
) -> None:
    """List the files that a patch changes, unsaved edits included."""
    from patchseries.commands.pushing import position
    from patchseries.commands.refreshing import diff

    at_most_one({"-a": every, "a patch": patch})
    opened = workspace()
    names = [*position(opened, image).applied] if every else [patch]
    paths = sorted({path for name in names for each in diff(opened, image, name) for path in each.paths})
    say_json({"files": paths}) if as_json else say(*paths)


@app.command()
def header(
    patch: PatchArgument = None,
    image: ImageOption = None,
    replace: Annotated[bool, typer.Option("-r", "--replace", help="Replace it with standard input.")] = False,
    append: Annotated[bool, typer.Option("-a", "--append", help="Add standard input to it.")] = False,
    edit: Annotated[bool, typer.Option("-e", "--edit", help="Change it in $EDITOR.")] = False,
    as_json: Json = False,
) -> None:
    """Show or change a patch's header."""
    from patchseries.commands.naming import header, set_header

    at_most_one({"-r": replace, "-a": append, "-e": edit})
    opened = workspace()
    name, text = header(opened, image, patch)
    if edit:
        with edit_text(text) as edited:
            set_header(opened, edited, image, name)
    elif replace or append:
        set_header(opened, sys.stdin.buffer.read(), image, name, append=append)
    if as_json:
        say_json({"patch": name, "header": to_text(header(opened, image, name)[1])})
    else:
        say(f"changed the header of {name}") if replace or append or edit else say_bytes(text)


@app.command()
def rename(new_name: str, image: ImageOption = None, patch: PatchOption = None) -> None:
    """Rename a patch, in every series that lists it."""
    from patchseries.commands.naming import rename

    say("renamed {} to {}".format(*rename(workspace(), new_name, image, patch)))


@app.command()
def delete(
    patch: PatchArgument = None,
    image: ImageOption = None,
    following: Annotated[bool, typer.Option("-n", "--next", help="The next unapplied patch.")] = False,
    remove: Annotated[bool, typer.Option("-r", "--remove", help="Remove its file too.")] = False,
    force: Force = False,
) -> None:
    """Take a patch out of a series, popping it if it is on top."""
    from patchseries.commands.naming import delete

    at_most_one({"-n": following, "a patch": patch})
    done = delete(workspace(), image, patch, following=following, remove_file=remove, force=force)
    say(f"took {done.patch} out of {done.image}")


Files = Annotated[list[str], typer.Argument(metavar="FILE...")]


@app.command()
def add(paths: Files, image: ImageOption = None) -> None:
    """Do nothing: refresh sees every change by itself."""
    from patchseries.commands.naming import files_to_edit

    files_to_edit(workspace(), paths, image)
    reporter.note("no need to add files: `series refresh` sees every change")


@app.command()
def edit(paths: Files, image: ImageOption = None) -> None:
    """Open files of vendor/IMAGE/ in $EDITOR."""
    from patchseries.commands.naming import files_to_edit

    found = files_to_edit(workspace(), paths, image)
    for path in found:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    edit_files(found)
