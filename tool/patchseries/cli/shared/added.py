"""The output of `import` and `capture`."""

from typing import TYPE_CHECKING

from patchseries.cli.shared.plain import say, say_json

if TYPE_CHECKING:
    from patchseries.workspace.new_patches import Added


def say_added(added: "Added", as_json: bool) -> None:
    if as_json:
        say_json(added)
    else:
        say(*([f"added {name} to {added.image}" for name in added.patches] or ["nothing to add"]))
