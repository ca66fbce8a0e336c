"""Remember an install as it is, to put it back after `bisect` has tried other sets of patches on it."""

from __future__ import annotations

import os

from patchseries.disk.transaction import Transaction, digest_at, read_file
from patchseries.errors import Problems, SeriesError, abridged
from patchseries.install.bundle import Bundle
from patchseries.install.checkout_receipt import copy_name
from patchseries.install.locate import Site
from patchseries.install.package import Installed, delete_bytecode
from patchseries.install.receipt import RECEIPT, Original
from patchseries.install.survey import Survey, edit_errors, locked_site
from patchseries.reporter import Reporter


class RestorePoint:
    """Holds every file that applying the bundle, or any part of it, may write."""

    def __init__(self, bundle: Bundle, site: Site, reporter: Reporter) -> None:
        self._site, self._reporter = site, reporter
        with locked_site(site, reporter):
            survey = Survey(bundle, site)
            if errors := edit_errors(survey.packages):
                for error in errors:
                    error.hints = ["save them with `series capture --site DIR`, or discard them with `apply --force`"]
                raise Problems(errors)
            touched = [(found, path) for package, found in survey.targets for path in package.pristine_digests()]
            touched += [(found, path) for found in survey.packages if found.receipt for path in found.receipt.after]
            self._known_digests = {
                (found, path): (found.current_digest(path), found.unpatched_digest(path)) for found, path in touched
            }
            paths = [(found.root, path) for found, path in touched]
            paths += [(found.install.info, name) for found in survey.packages for name in (RECEIPT, "RECORD")]
            paths += [(found.root, copy_name(found.install)) for found in survey.packages]
            paths += [(found.root, init) for found, path in touched for init in found.guarding.inits([path])]
            images = [bundle.image]
            paths += [os.path.split(path) for found in survey.packages for path in found.guarding.paths(images)]
            self._files = {(root, path): _read(os.path.join(root, path)) for root, path in paths}
        self._home = survey.packages[0].install.site

    def restore(self) -> None:
        with locked_site(self._site, self._reporter), Transaction(self._home) as transaction:
            self._require_unedited()
            for (root, path), saved in self._files.items():
                if _read(full := os.path.join(root, path)) != saved:
                    delete_bytecode(transaction, full)
                    if saved is None:
                        transaction.delete(full, keep=root)
                    else:
                        transaction.write(full, saved.data, mode=saved.mode)

    def _require_unedited(self) -> None:
        """Refuse if a file is neither as it was found, nor unpatched, nor as the last `apply` left it."""
        receipts = {found: Installed(found.install, []).receipt for found in {x for x, _ in self._known_digests}}
        edited = []
        for (found, path), known in self._known_digests.items():
            digest = digest_at(full := os.path.join(found.root, path))
            after = receipt.after if (receipt := receipts[found]) else {}
            if digest not in known and (path, digest) not in after.items():
                edited.append(full)
        if edited:
            raise SeriesError(
                "installed files were edited while the command ran, so the install is left as it is",
                details=abridged(sorted(edited)),
                hint="copy out what you want to keep, then run `series apply` on it with --force",
                code="unsaved-edits",
            )


def _read(path: str) -> Original | None:
    data = read_file(path)
    return None if data is None else Original(data, os.stat(path).st_mode & 0o7777)
