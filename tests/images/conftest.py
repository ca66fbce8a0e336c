"""Behaviour tests of the shipped series. A module names its `IMAGE`, or a test is parametrized by `image`.

A test of a fix takes `tree`, and says with `proves` how it fails without its patch. `series test` runs it, through
prove.py. It asks only for what upstream's own fix would give too, since it also judges newer releases.

pytest runs the others. They take `patched`, and `pristine` too where they show that something does not change.
"""

import os
from pathlib import Path

import pytest

from support.shipped import required_flashinfer, vendored


def pytest_configure(config):
    config.addinivalue_line("markers", "proves(patch, error, reason): runs in that patch's Test-Command")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.real)
    if "SERIES_TREE" not in os.environ:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("proves")])
        items[:] = [item for item in items if not item.get_closest_marker("proves")]


@pytest.fixture
def image(request):
    return request.module.IMAGE


@pytest.fixture(scope="session")
def tree():
    return Path(os.environ["SERIES_TREE"])


@pytest.fixture
def patched(real_downloads, image):
    return vendored(real_downloads, image, "patched")


@pytest.fixture
def pristine(real_downloads, image):
    return vendored(real_downloads, image, "pristine")


@pytest.fixture(scope="session")
def flashinfer(request):
    """A tree with the FlashInfer that vLLM requires, for the series that patch vLLM alone."""
    if "SERIES_TREE" in os.environ:
        return required_flashinfer(request.getfixturevalue("tree"))
    return vendored(request.getfixturevalue("real_downloads"), "glm53-sm90", "pristine")
