"""Every import that a series adds names a module, and a name in it, that exist."""

import ast
from importlib.util import resolve_name

import pytest
from unidiff import PatchSet

from support.gpu import triton  # noqa: F401  the patches import it, and PyTorch
from support.project import CHECKOUT
from support.upstream import Upstream, require

require("msgspec")


def imports(tree, path):
    """Each import of a file, at any depth, as (absolute module, name or None). A missing file has none."""
    if not (tree / path).exists():
        return set()
    package, found = ".".join(path.split("/")[:-1]), set()
    for node in ast.walk(ast.parse((tree / path).read_bytes())):
        if isinstance(node, ast.Import):
            found |= {(alias.name, None) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            found |= {(module, alias.name) for alias in node.names}
    return found


def patched_modules(image):
    names = [line for line in (CHECKOUT / "series" / image).read_text().splitlines() if line and line[0] != "#"]
    paths = {file.path for name in names for file in PatchSet.from_filename(CHECKOUT / "patches" / name)}
    return sorted(path for path in paths if path.endswith(".py"))


@pytest.mark.parametrize("image", sorted(path.name for path in (CHECKOUT / "series").iterdir()))
def test_added_imports_resolve(image, patched, pristine):
    upstream, paths = Upstream(patched), patched_modules(image)
    assert paths
    for path in paths:
        for module, name in imports(patched, path) - imports(pristine, path):
            assert upstream.provides(module, name), f"{path} imports {name} from {module}"
