"""The trees of the shipped series, and the mark of a test that proves a patch."""

import os
import re
import sys
from importlib.metadata import distributions

import pytest

from support.downloads import made_once
from support.project import CHECKOUT, Project, tool, write
from support.upstream import require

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


def is_pristine(tree):
    return tree.parents[1].name == "pristine"


def proves(patch, error, reason):
    """Marks a test of `tree` that, without the patch, raises `error` with a message which the regex `reason` finds."""
    return pytest.mark.proves(patch, error, reason)


def required_flashinfer(tree):
    """A tree with the FlashInfer that the tree's vLLM requires: the installed one, or one kept in pytest's cache."""
    vllm = next(distributions(name="vllm", path=[str(tree), *sys.path]))
    (version,) = re.findall(r"^flashinfer-python==([\w.]+)", "\n".join(vllm.requires), re.MULTILINE)
    for installed in distributions(name="flashinfer-python"):
        if installed.version == version:
            return installed.locate_file("")
    require("patchseries")

    def make(root):
        def series(*arguments):
            tool(sys.executable, "-m", "patchseries", *arguments, cwd=root)

        write(root / "vendor-pins.toml", pins := (CHECKOUT / "vendor-pins.toml").read_text())
        # The shipped pin needs no index once it is in the cache.
        pin = "flashinfer" if f"flashinfer_python-{version}-" in pins else "required"
        if pin == "required":
            series("pin", "add", f"flashinfer-python=={version}", "--as", pin)
        # An image has the pins that its patches name.
        write(root / f"patches/{pin}/none.patch", "Subject: Change nothing\n")
        write(root / "series/bare", f"{pin}/none.patch\n")
        series("apply", "bare")

    return made_once(CHECKOUT / ".pytest_cache" / f"flashinfer-{version}", make) / "vendor/bare"
