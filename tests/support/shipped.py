"""The trees of the shipped series, and the rule that a test of a fix fails without it."""

import functools
import os

import pytest

from support.downloads import made_once
from support.project import Project

_COMMANDS = {"patched": "apply", "pristine": "push 0"}
# A pristine tree depends on the pins alone, so it serves every series whose pins it has.
_SHARED_PRISTINE = {"glm53-sm120": "glm53-sm90", "glm53-nope-pad": "glm53-sm90", "qwen38-qsa": "dsv4-prefill-tp"}


def vendored(downloads, image, state):
    """The patched or the pristine tree of a series."""
    if state == "pristine":
        image = _SHARED_PRISTINE.get(image, image)

    def make(root):
        project = Project(root, os.environ | {"SERIES_CACHE_DIR": str(downloads / "cache")})
        project.copy_shipped(image)
        project.run(_COMMANDS[state])

    return made_once(downloads / "images" / image / state, make) / "vendor" / image


def is_patched(tree):
    return tree.parents[1].name == "patched"


def fails_unpatched(error, reason):
    """Run a test on both values of `tree`. On the pristine one it must raise `error`, with a message matching `reason`.

    `reason` is a regular expression, in which `{name}` stands for the test's argument of that name.
    """

    def decorate(test):
        @pytest.mark.parametrize("tree", list(_COMMANDS), indirect=True)
        @functools.wraps(test)
        def run(**arguments):
            if is_patched(arguments["tree"]):
                return test(**arguments)
            with pytest.raises(error, match=reason.format(**arguments)):
                return test(**arguments)

        return run

    return decorate
