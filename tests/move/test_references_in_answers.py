"""The references in code that an answer wrote: what surely fails is refused, and what runs is not."""

import pytest

from patchseries import api
from patchseries.analysis.references import broken_references
from patchseries.model.patch.parse import parse_patch
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.model.tree import MemoryTree
from support.carrying import files
from support.project import unified

LIB = """\
class Config:
    def __init__(self, blocks):
        self.blocks = blocks

    def finished(self, ids) -> int:
        return len(ids) + len(type(self).__name__)


class Other:
    def finished(self, ids, more): ...
"""
BEFORE = "def f(spec): ...\n"
TYPE_ONLY = "import typing\nif typing.TYPE_CHECKING:\n    from demo.lib import Config\nConfig(spec=1)\n"
NAMESAKE = "class Worker:\n    def finished(self, state, ids, more): ...\n"
SUBCLASS = "from demo.lib import Config\nclass Ours(Config):\n    def finished(self{}) -> str:\n        return ''\n"
CASES = {
    "a function's name": ("import typing\ndef f(call: typing.Callable):\n    return call.__name__\n", None),
    "an invented attribute": ("from demo.lib import Config\nConfig(1).invented\n", "`invented`"),
    "an invented keyword": ("from demo.lib import Config\nConfig(1, invented=2)\n", "`invented`"),
    "another package's class runs": ("from elsewhere import Config\n" + TYPE_ONLY, None),
    "the same class runs": ("from demo import Config\n" + TYPE_ONLY, "`blocks`"),
    "an override differs in its types, beside namesakes": (NAMESAKE + SUBCLASS.format(", ids"), None),
    "an override takes less, beside namesakes": (NAMESAKE + SUBCLASS.format(""), "`finished`"),
}


@pytest.mark.parametrize("case", CASES)
def test_an_answer_is_refused_only_for_what_fails(tmp_path, case):
    def stack(version, code):
        texts = {"demo/__init__.py": "from demo.lib import Config\n", "demo/lib.py": LIB, "demo/app.py": "pass\n"}
        pin = Pin("demo", "demo", version, (), None, {"tree": version}, {})
        patch = parse_patch("demo/p.patch", unified("demo/app.py", "pass\n", code).encode())
        return Stack.pristine({"demo": pin}, {"demo": MemoryTree(files(texts))}).push([patch])

    (tmp_path / "vendor-pins.toml").touch()
    code, said = CASES[case]
    workspace = api.Workspace(tmp_path, cache_dir=tmp_path / "cache")
    found = broken_references(workspace, {"img": (stack("1", BEFORE), stack("2", code))})
    assert any(said in x.message for x in found) if said else found == []
