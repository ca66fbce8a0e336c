"""The Test-Command of the shipped patches: `prove.py NAME` runs the tests marked `proves(NAME, ...)` on SERIES_TREE.

Only the fault that a test states counts against the tree. The status is:

    0    every test that could run passed
    1    a test failed as it states: the tree has the fault
    77   no test could run, for want of a package, a program or a GPU
    126  tests failed in other ways alone, as when the code that they call has moved
"""

import importlib.util
import os
import re
import sys
from pathlib import Path

PASSED, HAS_THE_FAULT, SKIPPED, CANNOT_TELL = 0, 1, 77, 126
FOLDER = Path(__file__).parent


class Proof:
    """A plugin for pytest, which selects the tests of one patch and stops at the first that shows its fault."""

    def __init__(self, patch):
        self.patch, self.outcomes = patch, set()

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if any(mark.args[0] == self.patch for mark in item.iter_markers("proves"))]

    def pytest_collectreport(self, report):
        if not report.passed:
            self.outcomes.add(report.outcome)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes.add(report.outcome)

    def pytest_runtest_makereport(self, item, call):
        _, error, reason = item.get_closest_marker("proves").args
        raised = call.excinfo and call.excinfo.value
        if call.when == "call" and isinstance(raised, error) and re.search(reason, str(raised)):
            self.outcomes.add("fault")
            item.session.shouldfail = f"this is the fault that {self.patch} mends"

    def status(self, finished):
        if "fault" in self.outcomes:
            return HAS_THE_FAULT
        if "failed" in self.outcomes or not self.outcomes or not finished:
            print("No test showed the fault that it states, and not all passed. Does the test fit this release?")
            return CANNOT_TELL
        return PASSED if "passed" in self.outcomes else SKIPPED


def main(patch, *options):
    files = [str(path) for path in sorted(FOLDER.glob("test_*.py")) if f'proves("{patch}"' in squeezed(path)]
    if not files or "SERIES_TREE" not in os.environ:
        print(f"Run this through `series test`, with the name of a patch that a test in {FOLDER} proves.")
        return CANNOT_TELL
    if not importlib.util.find_spec("pytest"):
        print(f"{sys.executable} has no pytest. Activate an environment with the extras `test` and `torch`.")
        return SKIPPED
    import pytest

    os.environ.pop("CI", None)  # There a missing tool would fail a test. CI counts the proven patches instead.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    # The tool's own fixtures and plugins are slow to load, and an image under test does not have them.
    alone = [f"--confcutdir={FOLDER}", "--override-ini=addopts=", "--import-mode=importlib", "-pno:cacheprovider"]
    proof = Proof(patch)
    ended = pytest.main([*files, *alone, "-q", "-rs", "--tb=short", "--disable-warnings", *options], [proof])
    return proof.status(finished=ended in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED))


def squeezed(path):
    return "".join(path.read_text().split())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or [""]))
