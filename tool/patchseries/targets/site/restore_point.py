"""Remember an install as it is, to put it back after `bisect` has tried other sets of patches on it."""

from __future__ import annotations

import os

from patchseries.errors import Problems
from patchseries.outside.transaction import Transaction, read_file
from patchseries.reporter import Reporter
from patchseries.targets.site.bundle import Bundle
from patchseries.targets.site.locate import Site
from patchseries.targets.site.package import delete_bytecode
from patchseries.targets.site.receipt import RECEIPT, Original
from patchseries.targets.site.survey import Survey, edit_errors, locked_site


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
            paths = [(found.root, path) for package, found in survey.targets for path in package.pristine_digests()]
            for found in survey.packages:
                paths += [(found.root, path) for path in (found.receipt.after if found.receipt else ())]
                paths += [(found.install.info, name) for name in (RECEIPT, "RECORD")]
            self._files = {(root, path): _read(os.path.join(root, path)) for root, path in paths}
        self._home = survey.packages[0].install.site

    def restore(self) -> None:
        with locked_site(self._site, self._reporter), Transaction(self._home) as transaction:
            for (root, path), saved in self._files.items():
                if _read(full := os.path.join(root, path)) != saved:
                    delete_bytecode(transaction, full)
                    if saved is None:
                        transaction.delete(full, keep=root)
                    else:
                        transaction.write(full, saved.data, mode=saved.mode)


def _read(path: str) -> Original | None:
    data = read_file(path)
    return None if data is None else Original(data, os.stat(path).st_mode & 0o7777)
