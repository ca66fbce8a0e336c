"""The arguments and output of `series pin`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import (
    Json,
    Platform,
    app,
    complete_pins,
    table,
    workspace,
)
from patchseries.cli.shared.grammar import App, Group
from patchseries.cli.shared.plain import say, say_json
from patchseries.errors import counted

pin_app = App(cls=Group, help="Add, list, rename or remove pins.")
app.add_typer(pin_app, name="pin")


@pin_app.command("add", epilog="Example: series pin add vllm==0.30.0")
def pin_add(
    source: Annotated[str, typer.Argument(help="NAME, NAME==VERSION or 'NAME @ URL'.")],
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="The pin's name. Default: the package's.")
    ] = None,
    platform: Platform = None,
    as_json: Json = False,
) -> None:
    """Pin a release, a wheel, a commit, a container image or a folder."""
    from patchseries.commands.pin import add_pin

    pin = add_pin(workspace(), source, name=name, platform=platform)
    if as_json:
        say_json(pin)
    else:
        say(f"{pin.name}: pinned {pin.label} ({pin.source or counted(len(pin.wheels), 'wheel')})")


@pin_app.command("list")
def pin_list(as_json: Json = False) -> None:
    """Show the pins and the images that use them."""
    from patchseries.commands.pin import list_pins

    found = list_pins(workspace())
    if as_json:
        say_json(found)
    else:
        rows = [[pin.name, pin.label, ", ".join(images) or "(unused)", pin.source or ""] for pin, images in found.pins]
        say(*table(rows))


@pin_app.command("remove")
def pin_remove(pin: Annotated[str, typer.Argument(autocompletion=complete_pins)], as_json: Json = False) -> None:
    """Remove a pin that no series uses."""
    from patchseries.commands.pin import remove_pin

    removed = remove_pin(workspace(), pin)
    say_json(removed) if as_json else say(f"{pin}: removed the pin of {removed.label}")


@pin_app.command("rename", epilog="Example: series pin rename vllm-glm53-sm90 vllm-next")
def pin_rename(
    pin: Annotated[str, typer.Argument(autocompletion=complete_pins)], new_name: str, as_json: Json = False
) -> None:
    """Rename a pin, with its folder of patches and their lines in every series."""
    from patchseries.commands.pin import rename_pin

    done = rename_pin(workspace(), pin, new_name)
    say_json(done) if as_json else say(f"renamed the pin {done.old} to {done.new}")


@pin_app.command("sync")
def pin_sync(as_json: Json = False) -> None:
    """Rewrite the files tables after patches were edited by hand or merged by git."""
    from patchseries.commands.pin import sync_pins

    done = sync_pins(workspace())
    if as_json:
        say_json(done)
    else:
        say(*([f"{name}: updated its files table" for name in done.changed] or ["every files table is current"]))
