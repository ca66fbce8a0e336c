"""The arguments and output of `series review`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.errors import abridged
from patchseries.terminal import markdown as md
from patchseries.terminal.app import app, reporter, workspace
from patchseries.terminal.colour import say_diff
from patchseries.terminal.grammar import wants_json
from patchseries.terminal.options import Markdown
from patchseries.terminal.plain import say, say_json

if TYPE_CHECKING:
    from patchseries.review.placement import EditPosition
    from patchseries.review.review import PatchChange, Review

_MOST_LINES_SHOWN = 40

_Section = tuple[str, Sequence[str]]
"""A heading, and the lines of diff under it."""


@app.command(epilog="Example: series review origin/main --markdown")
def review(
    revision: Annotated[str, typer.Argument(metavar="[REV]", help="A git revision.")] = "HEAD",
    image: Annotated[str | None, typer.Option("-s", "--series", metavar="IMAGE", help="Only this image.")] = None,
    as_markdown: Markdown = False,
) -> None:
    """Show what changed in the patches since a git revision, without the line-number noise."""
    from patchseries.review.review import review

    result = review(workspace(), revision, image=image)
    for warning in result.warnings:
        reporter.warn(warning)
    if wants_json():
        say_json(result)
    else:
        _show(result, as_markdown)


def _show(review: "Review", as_markdown: bool) -> None:
    name, quoted = (md.code, md.text) if as_markdown else (str, str)
    bullet = "- " * as_markdown
    if as_markdown:
        say(f"### Patches since {name(review.revision)}", "", *(f"- warning: {quoted(x)}" for x in review.warnings))
    for patch in (patch for patch in review.patches if patch.new_test_commands):
        alert = "NEW OR CHANGED Test-Command"
        say(f"{f'**{alert}**' if as_markdown else alert} in {name(patch.patch)}, which `series test` will run:")
        say(*(md.block(patch.new_test_commands) if as_markdown else (f"  {x}" for x in patch.new_test_commands)), "")
    for pin in review.pins:
        say(f"{bullet}pin {name(pin.pin)}: {name(pin.old or 'none')} -> {name(pin.new or 'none')}")
    for change in review.series:
        for kind in ("added", "dropped", "reordered"):
            if names := getattr(change, kind):
                say(f"{bullet}series {name(change.image)}: {kind} {', '.join(map(name, names))}")
    for patch in review.patches:
        subject = f" {quoted(f'({patch.subject})')}" if patch.subject else ""
        say("", f"{name(patch.patch)}: {', '.join(patch.changes)}{subject}")
        _show_sections(list(_sections(patch)), as_markdown)
    if review.noise_only:
        say("", f"only line numbers or context changed in {', '.join(map(name, review.noise_only))}")
    for edited in dict.fromkeys(x.patch for x in review.upstream):
        say("", f"upstream changed the code around {name(edited)}")
        _show_sections(
            [(f"{x.path}, in {x.function}", x.diff) for x in review.upstream if x.patch == edited], as_markdown
        )
    if not (review.pins or review.series or review.patches or review.noise_only):
        say(f"nothing changed since {name(review.revision)}")


def _show_sections(sections: list[_Section], as_markdown: bool) -> None:
    if not as_markdown:
        for heading, lines in sections:
            say(f"  {heading}")
            say_diff(*lines, indent="    ")
    elif sections:
        say(*md.block([line for heading, lines in sections for line in (f"@@ {heading}", *lines)], "diff"))


def _sections(patch: "PatchChange") -> Iterator[_Section]:
    if patch.renamed_from:
        yield f"was {patch.renamed_from}", []
    yield from ((f"no longer touches {path}", []) for path in patch.files_left)
    if "added" in patch.changes:
        yield from ((x.path, abridged([line[2:] for line in x.lines], _MOST_LINES_SHOWN)) for x in patch.files)
        return
    yield from ((f"now touches {path}", []) for path in patch.files_entered)
    if "changed" in patch.changes:
        yield from ((x.path, x.lines) for x in patch.files)
    yield from ((f"{x.path}: re-indented", abridged(x.lines, _MOST_LINES_SHOWN)) for x in patch.reindented)
    for moved in patch.relocations:
        yield f"{_spelled(moved.new)}: these lines stood elsewhere, at {_spelled(moved.old)}", abridged(moved.lines)


def _spelled(position: "EditPosition") -> str:
    return f"{position.path}:{position.line}" + f" (in {position.function})" * bool(position.function)
