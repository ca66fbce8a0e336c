"""Arguments and options that several commands take."""

from typing import Annotated

import typer

from patchseries.terminal.grammar import (
    complete_images,
    complete_patches,
    complete_pins,
)

PatchArgument = Annotated[str | None, typer.Argument(autocompletion=complete_patches, help="Default: the top one.")]
PatchOption = Annotated[
    str | None, typer.Option("-P", metavar="PATCH", autocompletion=complete_patches, help="Default: the top one.")
]
Goal = Annotated[str | None, typer.Argument(metavar="[COUNT|PATCH]", autocompletion=complete_patches)]
Every = Annotated[bool, typer.Option("-a", "--all", help="All of them.")]
Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Say only where the top now is.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE...")]
Pins = Annotated[
    list[str] | None, typer.Option("--pin", metavar="PIN", autocompletion=complete_pins, help="Use this pin. Repeats.")
]
PinsOfImages = Annotated[
    list[str] | None,
    typer.Option("-s", "--series", metavar="IMAGE", autocompletion=complete_images, help="This image's pins. Repeats."),
]
Directory = Annotated[
    str | None, typer.Option(metavar="DIR", help="The folder in site-packages that the paths start from.")
]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]
