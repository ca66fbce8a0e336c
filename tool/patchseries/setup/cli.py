"""The arguments and output of `init`, `pin`, `vendor` and `list`."""

from typing import Annotated

import typer

from patchseries.errors import at_most_one, counted, only_for
from patchseries.terminal import markdown as md
from patchseries.terminal.app import Platform, app, reporter, show, table, workspace
from patchseries.terminal.grammar import App, Group, start_folder
from patchseries.terminal.options import History, Markdown, PinsOfImages
from patchseries.terminal.plain import say


@app.command()
def init() -> None:
    """Start a repository here."""
    from patchseries.setup.init import init

    made = init(start_folder(), reporter)
    show(made, f"started a repository in {made.root}", "next: series pin add vllm==VERSION")


pin_app = App(cls=Group, help="Add, list, rename or remove pins.")
app.add_typer(pin_app, name="pin")


@pin_app.command("add", epilog="Example: series pin add vllm==0.30.0")
def pin_add(
    source: Annotated[str, typer.Argument(help="NAME, NAME==VERSION or 'NAME @ URL'.")],
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="The pin's name. Default: the package's.")
    ] = None,
    platform: Platform = None,
    history: History = None,
) -> None:
    """Pin a release, a wheel, a commit, a container image or a folder."""
    from patchseries.setup.pin import add_pin

    pin = add_pin(workspace(), source, name=name, platform=platform, history=history)
    show(pin, f"{pin.name}: pinned {pin.label} ({pin.source or counted(len(pin.wheels), 'wheel')})")


@pin_app.command("list")
def pin_list() -> None:
    """Show the pins and the images that use them."""
    from patchseries.setup.pin import list_pins

    found = list_pins(workspace())
    rows = [[x.pin.name, x.pin.label, ", ".join(x.images) or "(unused)", x.pin.source or ""] for x in found.pins]
    show(found, *table(rows))


@pin_app.command("remove")
def pin_remove(pin: Annotated[str, typer.Argument()]) -> None:
    """Remove a pin that no series uses."""
    from patchseries.setup.pin import remove_pin

    removed = remove_pin(workspace(), pin)
    show(removed, f"{pin}: removed the pin of {removed.label}")


@pin_app.command("rename", epilog="Example: series pin rename vllm-glm53-sm90 vllm-next")
def pin_rename(pin: Annotated[str, typer.Argument()], new_name: str) -> None:
    """Rename a pin, with its folder of patches and their lines in every series."""
    from patchseries.setup.pin import rename_pin

    done = rename_pin(workspace(), pin, new_name)
    show(done, f"renamed the pin {done.old} to {done.new}")


@pin_app.command("sync")
def pin_sync() -> None:
    """Rewrite the files tables after patches were edited by hand or merged by git."""
    from patchseries.setup.pin import sync_pins

    done = sync_pins(workspace())
    show(done, *([f"{name}: updated its files table" for name in done.changed] or ["every files table is current"]))


@app.command(epilog="Example: series vendor --save trees.zip")
def vendor(
    pins: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    images: PinsOfImages = None,
    full: Annotated[
        bool, typer.Option("--full", help="Read whole wheels and container images, and check their digests.")
    ] = False,
    save: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the trees to this file.")] = None,
    restore: Annotated[str | None, typer.Option(metavar="FILE", help="Take the trees from a saved file.")] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Instead, delete unused views, and what no repository's pins need.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --prune: show the sizes, and delete nothing.")
    ] = False,
) -> None:
    """Fill the cache for offline work, and show its size."""
    from patchseries.setup.vendor import vendor

    for other, value in {"PINS": pins, "-s": images, "--full": full, "--save": save, "--restore": restore}.items():
        at_most_one({"--prune": prune, other: value or value == ""})
    only_for("--prune", prune, {"--dry-run": dry_run})
    if prune:
        _prune(dry_run)
        return
    done = vendor(workspace(), pins or (), images=images or (), full=full, save=save, restore=restore)
    lines = [f"{row.pin} {row.version}: {counted(row.files, 'file')} verified and cached" for row in done.pins]
    size = f"the cache in {done.cache} holds {_megabytes(done.cache_bytes)}"
    show(done, *lines, *[f"saved to {save}"] * bool(save), size)


def _prune(dry_run: bool) -> None:
    from patchseries.setup.prune import prune_cache

    done = prune_cache(workspace(), dry_run=dry_run)
    freed = "would free" if dry_run else "freed"
    views = f"{freed} {_megabytes(done.freed_view_bytes)} of unused views in {done.views}"
    show(
        done,
        f"{freed} {_megabytes(done.freed_bytes)} of {_megabytes(done.freed_bytes + done.cache_bytes)} in {done.cache}",
        *[views] * bool(done.freed_view_bytes),
        "pruning takes remembered results, and all source but that of the pins now checked out in:",
        *(f"  {root}" for root in done.repositories),
    )


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


_CELLS = {"listed": "x", "parked": "parked", None: "."}


@app.command("list", epilog="Example: series list --matrix --markdown")
def list_(
    image: Annotated[str | None, typer.Argument()] = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Show every patch against every image.")] = False,
    as_markdown: Markdown = False,
) -> None:
    """Show the images, one image's patches with their subjects, or which images have which patches."""
    from patchseries.setup.listing import list_images, list_matrix, list_patches

    at_most_one({"IMAGE": image is not None, "--matrix": matrix})
    result: object
    if matrix:
        result = grid = list_matrix(workspace())
        head = ["patch", *grid.images]
        rows = [[x.patch, *(_CELLS[x.images.get(name)] for name in grid.images)] for x in grid.patches]
    elif image is None:
        result = images = list_images(workspace())
        head = ["image", "patches", "description"]
        rows = [[x.image, counted(len(x.patches), "patch"), x.description.partition("\n")[0]] for x in images.images]
    else:
        result = patches = list_patches(workspace(), image)
        head, rows = ["patch", "subject"], [[x.patch, x.subject] for x in patches.patches]
    if as_markdown:
        cells = [[md.code(name), *(md.text(x) if x != _CELLS[None] else "" for x in rest)] for name, *rest in rows]
        say(*md.table(list(map(md.text, head)), cells)[1:])
    else:
        show(result, *table([head, *rows] if matrix else rows))
