"""The options and output shared by `import` and `capture`."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.terminal.app import show

if TYPE_CHECKING:
    from patchseries.importing.new_patches import Added

MadeFor = Annotated[
    list[str] | None, typer.Option("--from", metavar="SOURCE", help="Rebase from the release that it was made for.")
]
Moves = Annotated[list[str] | None, typer.Option("--move", metavar="OLD=NEW", help="With --from: as in refresh.")]
Merge = Annotated[bool, typer.Option("--merge", help="At a conflict, wait with markers and status 3.")]
Quick = Annotated[bool, typer.Option("--quick", help="With --from: skip the search for broken references.")]


def say_added(added: "Added") -> None:
    if added.merge:
        from patchseries.restack.output import show_move

        show_move(added.merge, result=added)
    verb, preposition = ("replaced", "in") if added.replaced else ("added", "to")
    lines = [
        f"{verb} {name} {preposition} {', '.join(image for image, own in added.images.items() if name in own)}"
        for name in added.patches
    ]
    lines += [f"rebased {name}" for name in added.carried]
    show(added, *(lines or ["the patch is that revision already" if added.replaced else "nothing to add"]))
