"""Behaviour tests of the shipped series. A module names its `IMAGE`, or a test is parametrized by `image`.

A test of a fix takes `tree`, and says with `fails_unpatched` how it fails on the pristine one.
A test that something does not change takes `patched` and `pristine`, and compares the two.
A test of a module that a patch creates takes `patched` alone.
"""

from pathlib import Path

import pytest

from support.shipped import vendored


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.real)


@pytest.fixture
def image(request):
    return request.module.IMAGE


@pytest.fixture
def tree(request, real_downloads, image):
    return vendored(real_downloads, image, request.param)


@pytest.fixture
def patched(real_downloads, image):
    return vendored(real_downloads, image, "patched")


@pytest.fixture
def pristine(real_downloads, image):
    return vendored(real_downloads, image, "pristine")


@pytest.fixture
def flashinfer(real_downloads):
    """A tree with the unpatched FlashInfer that the vLLM pin requires, for the series that patch vLLM alone."""
    return vendored(real_downloads, "glm53-sm90", "pristine")
