"""`series header`: read or change a patch's header."""

from __future__ import annotations

from codecs import BOM_UTF8
from dataclasses import dataclass

from patchseries.errors import SeriesError, UsageError
from patchseries.model.patch.parse import check_header
from patchseries.model.patch.proof_field import command_of, with_command
from patchseries.model.patch.render import join_header
from patchseries.model.patch.unreadable import header_without_diff
from patchseries.model.patch.values import to_bytes, to_text
from patchseries.repo.workspace import Workspace
from patchseries.restack.waiting.read_only import view_waiting_move
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class PatchHeader:
    """The text above a patch's diff."""

    patch: str
    header: str
    """Bytes that are not UTF-8 are kept as surrogate escapes."""


def header(workspace: Workspace, image: str | None = None, patch: str | None = None) -> PatchHeader:
    """The text above the diff of `patch`; the default is the image's top one."""
    with workspace.reading():
        name = VendorState(workspace, view_waiting_move(workspace, image)).patch_named(patch)
        return PatchHeader(name, to_text(workspace.repo.patch(name).header))


def set_header(
    workspace: Workspace,
    text: str,
    image: str | None = None,
    patch: str | None = None,
    *,
    append: bool = False,
    replacing: str | None = None,
) -> PatchHeader:
    """Replace the header with `text`, or `append` that. With `replacing`, refuse unless the header is still that."""
    with workspace.writing(once=("header", image, patch, text)):
        repo = workspace.repo
        name = VendorState(workspace, image).patch_named(patch)
        old = repo.patch(name)
        if replacing not in (None, to_text(old.header)):
            raise SeriesError(f"the header of {name} changed meanwhile", hint="edit it again", code="changed-meanwhile")
        new = to_bytes(text).removeprefix(BOM_UTF8)
        new = join_header(old.header, new) if append else new
        check_header(new, name)
        command_of(old._replace(header=new))  # refuses a second one
        new = new if old.diffs else header_without_diff(new)
        repo.write_patch(name, join_header(new, repo.patch_bytes(name)[len(old.header) :]))
        return PatchHeader(name, to_text(repo.patch(name).header))


def set_test_command(
    workspace: Workspace, command: str, image: str | None = None, patch: str | None = None
) -> PatchHeader:
    """Make `command` the patch's Test-Command. An empty one removes the field."""
    if len(command.strip().splitlines()) > 1:
        raise UsageError("a Test-Command is one line", hint="join the commands with &&, or put them in a script")
    old = header(workspace, image, patch)
    new = with_command(to_bytes(old.header), command.strip())
    return set_header(workspace, to_text(new), image, old.patch, replacing=old.header)
