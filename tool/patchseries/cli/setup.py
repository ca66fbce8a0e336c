"""init, pin, vendor, list and check."""

from typing import Annotated

import typer

from patchseries.cli.app import (
    Json,
    Platform,
    app,
    complete_images,
    complete_pins,
    reporter,
    start_folder,
    table,
    workspace,
)
from patchseries.cli.plain import say, say_json
from patchseries.core.pins import pin_fields
from patchseries.errors import counted, describe

pin_app = typer.Typer(help="Keep the pins.", no_args_is_help=True)
app.add_typer(pin_app, name="pin")


@app.command()
def init() -> None:
    """Start a repository here."""
    from patchseries.commands.init import init

    say(f"started a repository in {init(start_folder(), reporter)}", "next: series pin add vllm==VERSION")


@pin_app.command("add")
def pin_add(
    source: Annotated[str, typer.Argument(help="NAME, NAME==VERSION or 'NAME @ URL'.")],
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="The pin's name. Default: the package's.")
    ] = None,
    platform: Platform = None,
    as_json: Json = False,
) -> None:
    """Pin a release, a wheel, a commit, an image or a folder."""
    from patchseries.commands.pins import add_pin

    pin = add_pin(workspace(), source, name=name, platform=platform)
    if as_json:
        say_json({"pin": pin.name, **pin_fields(pin)})
    else:
        say(f"{pin.name}: pinned {pin.label} ({pin.source or counted(len(pin.wheels), 'wheel')})")


@pin_app.command("list")
def pin_list(as_json: Json = False) -> None:
    """Show the pins and the images that use them."""
    from patchseries.commands.pins import list_pins

    pins = list_pins(workspace())
    if as_json:
        say_json({"pins": [{"pin": pin.name, **pin_fields(pin), "images": images} for pin, images in pins]})
    else:
        say(*table([[pin.name, pin.label, ", ".join(images) or "(unused)", pin.source or ""] for pin, images in pins]))


@pin_app.command("remove")
def pin_remove(pin: Annotated[str, typer.Argument(autocompletion=complete_pins)]) -> None:
    """Remove a pin that no series uses."""
    from patchseries.commands.pins import remove_pin

    say(f"{pin}: removed the pin of {remove_pin(workspace(), pin).label}")


@pin_app.command("sync")
def pin_sync(as_json: Json = False) -> None:
    """Rewrite the files tables after patches were edited by hand."""
    from patchseries.commands.pins import sync_pins

    changed = sync_pins(workspace())
    if as_json:
        say_json({"changed": changed})
    else:
        say(*([f"{name}: updated its files table" for name in changed] or ["every files table is current"]))


@app.command()
def vendor(
    pins: Annotated[list[str] | None, typer.Argument(autocompletion=complete_pins, help="Default: all.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Read whole artifacts and check their digests.")] = False,
    save: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the trees to this file.")] = None,
    restore: Annotated[str | None, typer.Option(metavar="FILE", help="Take the trees from a saved file.")] = None,
    as_json: Json = False,
) -> None:
    """Fill the cache for offline work."""
    from patchseries.commands.vendoring import vendor

    done = vendor(workspace(), pins or (), full=full, save=save, restore=restore)
    if as_json:
        say_json({"pins": done})
    else:
        say(*(f"{row.pin} {row.version}: {counted(row.files, 'file')} verified and cached" for row in done))
        say(*[f"saved to {save}"] * bool(save))


@app.command("list")
def list_(
    image: Annotated[str | None, typer.Argument(autocompletion=complete_images)] = None, as_json: Json = False
) -> None:
    """Show the images, or one image's patches with their subjects."""
    from patchseries.commands.listing import list_images, list_patches

    if image is None:
        images = list_images(workspace())
        result: object = {"images": images}
        rows = [[x.image, counted(len(x.patches), "patch"), x.description.partition("\n")[0]] for x in images]
    else:
        patches = list_patches(workspace(), image)
        result, rows = {"image": image, "patches": patches}, [[x.patch, x.subject] for x in patches]
    if as_json:
        say_json(result)
    else:
        say(*table(rows))


@app.command()
def check(
    images: Annotated[list[str] | None, typer.Argument(autocompletion=complete_images, help="Default: all.")] = None,
    as_json: Json = False,
) -> None:
    """Check that every series applies, and that nothing is broken, stale or unused."""
    from patchseries.commands.check import check

    report = check(workspace(), images or ())
    for warning in report.warnings:
        reporter.warn(warning)
    for error in report.errors:
        reporter.show(describe(error))
    if as_json:
        say_json({"ok": not report.errors, **report._asdict()})
    else:
        say(*(f"{image}: {'applies' if passed else 'FAILED'}" for image, passed in report.images.items()))
        say(f"check failed: {counted(len(report.errors), 'error')}" if report.errors else "check passed")
    raise typer.Exit(1 if report.errors else 0)
