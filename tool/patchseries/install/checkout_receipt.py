"""The copy of a receipt that lies in an editable install's checkout.

A second `pip install -e` makes the dist-info afresh, and leaves the checkout patched. The copy then stands in.
"""

from __future__ import annotations

import json
import os

from patchseries.disk.transaction import read_file
from patchseries.errors import SeriesError, abridged
from patchseries.install.locate import Install
from patchseries.install.receipt import Receipt, load_receipt
from patchseries.model.patch.values import digest_of


def copy_name(install: Install) -> str:
    """Named for the package, since several may share a checkout."""
    return f".series-receipt-{install.package}.json"


def dump_copy(receipt: bytes, install: Install) -> bytes:
    return json.dumps(json.loads(receipt) | {"version": install.version}, indent=1).encode() + b"\n"


def surviving_receipt(install: Install) -> Receipt | None:
    """The copy in the install's checkout, unless there is none or the checkout was restored since."""
    for folder in install.editable.roots if install.editable else ():
        root = os.path.realpath(os.path.join(install.site, folder))
        where = os.path.join(root, copy_name(install))
        if (data := read_file(where)) is None:
            continue
        receipt = load_receipt(data, where)
        now = {path: install.read(root, path) for path in receipt.after}
        if all(now[path] == (original and original.file) for path, original in receipt.before.items()):
            return None
        if install.is_release(version := str(json.loads(data).get("version"))):
            return receipt
        # Such a file is left over, or else the new release has the same fix. Digests cannot tell which.
        if alike := [path for path, digest in receipt.after.items() if digest_of(now[path]) == digest]:
            raise SeriesError(
                f"{root} was patched at version {version}, is now {install.version}, and may still hold that series",
                details=[f"{path} is as the series left it" for path in abridged(alike)],
                hint=f"restore those files with git, unless they are the new version's own; then delete {where}",
                code="drift",
            )
    return None
