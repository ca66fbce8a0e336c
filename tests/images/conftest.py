"""Behaviour tests of the shipped series. Each module names its `IMAGE`.

A test that takes `tree` runs twice: it must pass on the patched tree and fail on the pristine one.
A test that something does not change takes `patched` and `pristine`, and compares the two.
"""

import os
from pathlib import Path

import pytest

from patchseries.outside.transaction import locked
from patchseries.reporter import Reporter
from support.project import Project


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.real)


def vendored(downloads, image, command):
    """Made once, for all of xdist's workers."""
    root = downloads / "images" / image / command.split()[0]
    project = Project(root, os.environ | {"SERIES_CACHE_DIR": str(downloads / "cache")})
    with locked(str(root.parent), Reporter()):
        if not (root / "vendor" / image).exists():
            project.copy_shipped(image)
            project.run(command)
    return root / "vendor" / image


@pytest.fixture(scope="module")
def patched(request, real_downloads):
    return vendored(real_downloads, request.module.IMAGE, "apply")


@pytest.fixture(scope="module")
def pristine(request, real_downloads):
    return vendored(real_downloads, request.module.IMAGE, "push 0")


@pytest.fixture(
    scope="module",
    params=["patched", pytest.param("pristine", marks=pytest.mark.xfail(strict=True, reason="needs the patches"))],
)
def tree(request):
    return request.getfixturevalue(request.param)
