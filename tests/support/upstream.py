"""Run single definitions of a vendored file, whose imports would need a GPU and compiled modules."""

import __future__

import ast
import os
from importlib import import_module
from types import SimpleNamespace

import pytest


def require(module):
    """Import an optional extra. CI has them all, so there a missing one is a failure."""
    return import_module(module) if os.environ.get("CI") else pytest.importorskip(module)


def load(tree, path, *names, **stand_ins):
    """The top-level functions, classes and assignments called `names`, with `stand_ins` as their other globals."""

    def defined(node):
        targets = getattr(node, "targets", None) or [getattr(node, "target", node)]
        return {getattr(target, "id", None) or getattr(target, "name", None) for target in targets}

    module = ast.parse((tree / path).read_bytes())
    module.body = [node for node in module.body if defined(node) & set(names)]
    namespace = {"__name__": __name__, **stand_ins}
    exec(compile(module, str(tree / path), "exec", __future__.annotations.compiler_flag), namespace)
    return SimpleNamespace(**namespace)
