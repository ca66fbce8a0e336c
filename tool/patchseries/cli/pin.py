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
from patchseries.core.formats.pins import pin_fields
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
        say_json({"pin": pin.name, **pin_fields(pin)})
    else:
        say(f"{pin.name}: pinned {pin.label} ({pin.source or counted(len(pin.wheels), 'wheel')})")


@pin_app.command("list")
def pin_list(as_json: Json = False) -> None:
    """Show the pins and the images that use them."""
    from patchseries.commands.pin import list_pins

    pins = list_pins(workspace())
    if as_json:
        say_json({"pins": [{"pin": pin.name, **pin_fields(pin), "images": images} for pin, images in pins]})
    else:
        say(*table([[pin.name, pin.label, ", ".join(images) or "(unused)", pin.source or ""] for pin, images in pins]))


@pin_app.command("remove")
def pin_remove(pin: Annotated[str, typer.Argument(autocompletion=complete_pins)]) -> None:
    """Remove a pin that no series uses."""
    from patchseries.commands.pin import remove_pin

    say(f"{pin}: removed the pin of {remove_pin(workspace(), pin).label}")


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

    changed = sync_pins(workspace())
    if as_json:
        say_json({"changed": changed})
    else:
        say(*([f"{name}: updated its files table" for name in changed] or ["every files table is current"]))
