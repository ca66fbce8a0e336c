"""A move stops where the patched code refers to something that the new release no longer has."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from patchseries.core.patch.model import File
from patchseries.core.syntax.lint import gained_faults
from patchseries.core.syntax.outline import outline, typed_outline
from support.project import replacing, unified, write

LIB = """\
class Request:
    def __init__(self):
        self.tokens = []
        self.elapsed = 0


def helper(x, scale=1):
    return x * scale


def report(request):
    return request.elapsed
"""
APP = """\
from demo.lib import Request


def run(request: Request, untyped):
    result = 1
    return result


class Batch:
    def __init__(self):
        self.lengths = []

    def trim(self):
        self.trimmed = True
        return self
"""
FILES = {"demo/__init__.py": "", "demo/lib.py": LIB, "demo/app.py": APP}


def adding(*lines, after="    result = 1\n"):
    indent = after[: len(after) - len(after.lstrip())]
    return replacing(after, after + "".join(f"{indent}{line}\n" for line in lines), "demo/app.py", APP)


def changed(old, new):
    return {path: text.replace(old, new) for path, text in FILES.items()}


def move(project, patch, new_files, *flags, status):
    project.pin(FILES)
    project.add("demo/p.patch", patch)
    project.index.publish("demo", "2.0", new_files)
    return project.run("refresh --to demo==2.0 --dry-run", *flags, status=status)


BROKEN = {
    "attribute": (adding("request.tokens"), changed("tokens", "ids"), ["`tokens`", "now writes `ids`"]),
    "untyped attribute": (adding("untyped.elapsed"), changed("elapsed", "spent"), ["has it nowhere", "`spent`"]),
    "attribute that we also assign": (
        adding("self.lengths = self.lengths[:1]", after="        self.trimmed = True\n"),
        changed("self.lengths", "self.sizes") | {"demo/other.py": "def f(x):\n    return x.lengths\n"},
        ["only the patch assigns"],
    ),
    "keyword": (
        adding("from demo.lib import helper", "helper(1, scale=2)"),
        changed("scale", "factor"),
        ["`scale`", "`factor`"],
    ),
    "new parameter": (
        adding("from demo.lib import helper", "helper(1)"),
        changed("helper(x, ", "helper(x, y, "),
        ["`y`", "helper(x, y, scale=1)"],
    ),
    "name left in a comment": (
        adding("from demo.lib import helper"),
        changed("def helper", "# was helper\ndef other") | {"demo/tools.py": "def helper(): ...\n"},
        ["`helper`", "it is now in demo.tools"],
    ),
    "added file": (
        unified("demo/new.py", "", "from .lib import helper, report  # type: ignore\n").replace(
            "a/demo/new.py", "/dev/null"
        ),
        changed("def helper", "def a") | {"demo/lib.py": "class Request: ...\n"},
        ["`helper`", "`report`"],
    ),
    "upstream's new call": (
        replacing("def helper(x, scale=1):", "def helper(x, ours, scale=1):", "demo/lib.py", LIB),
        FILES | {"demo/fresh.py": "from demo.lib import helper\n\nhelper(1)\n"},
        ["demo/fresh.py:3", "`ours`"],
    ),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_reference_stops_the_move(project, case):
    patch, new_files, said = BROKEN[case]
    out = move(project, patch, new_files, "--json", status=3).out
    assert '"broken-reference"' in out
    assert [part for part in said if part not in out] == []


SOUND = {
    "it failed before too": (adding("request.never"), changed("elapsed", "spent")),
    "it was untyped before": (adding("untyped.never"), changed("untyped)", "untyped: Request)")),
    "it is guarded": (adding("if hasattr(untyped, 'tokens'):", "    untyped.tokens"), changed("tokens", "ids")),
    "upstream's own fault": (adding("request.tokens"), changed("    return result", "    return request.typo")),
    "setattr builds it": (
        adding("request.tokens"),
        changed("self.tokens = []", "for x in ['tok']:\n            setattr(self, f'{x}ens', [])"),
    ),
}


@pytest.mark.parametrize("case", SOUND)
def test_only_what_the_move_breaks_counts(project, case):
    assert '"broken-reference"' not in move(project, *SOUND[case], "--json", status=0).out


def test_a_reference_into_another_pin_counts(project):
    project.pin(FILES)
    project.pin({"user/__init__.py": "A = 1\n"}, "user")
    project.add("demo/p.patch", adding("result = 2"))
    project.add("user/p.patch", replacing("A = 1", "from demo.lib import helper", "user/__init__.py", "A = 1\n"))
    project.index.publish("demo", "2.0", changed("helper", "aid"))
    result = project.json("refresh --to demo==2.0 --dry-run", status=3)
    assert [x["patch"] for x in result["patches"] if x["conflicts"]] == ["user/p.patch"]


def test_the_users_settings_and_a_damaged_cache_change_nothing(project, tmp_path):
    for settings in (project.root / "ty.toml", tmp_path / "ty.toml", tmp_path / "home/.config/ty/ty.toml"):
        write(settings, '[rules]\nall = "ignore"\n')
    write(tmp_path / ".gitignore", "*\n")
    project.env |= {"TY_CONFIG_FILE": str(project.root / "ty.toml"), "VIRTUAL_ENV": "/nowhere"}
    project.pin(FILES)
    project.add("demo/p.patch", adding("request.tokens"))
    assert project.json("check")["warnings"] == []
    (unpacked,) = (tmp_path / "cache").rglob("lib.py")
    unpacked.write_text("class Request:\n    typo = 1\n")
    write(project.root / "patches/demo/p.patch", adding("request.tokens, request.typo"))
    (warning,) = project.json("check")["warnings"]
    assert "`typo`" in warning


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("import os\n", "", "undefined name 'os'"),
        ("import os\n", "import os as system\n", "undefined name 'os'"),
        ("import os\n", "import os\ndel os\n", "undefined name 'os'"),
        ("        return os.sep\n", "def cut(): ...\n", "no longer parses"),
        ("class A:\n", "", "no longer parses"),
    ],
)
def test_an_edit_can_break_a_function_that_it_does_not_touch(old, new, fault):
    text = "import os\n\nX = 1\n\nclass A:\n    def f(self, x):\n      if x:\n        return os.sep\n"
    (found,) = gained_faults("a.py", File(text.encode()), File(text.replace(old, new).encode()))
    assert found.what == fault


PIECES = [
    'def f(a,\n      b=")"\n):  # (\n    return """\ndef inside():\n"""\n',
    "async def g(): return 1\n",
    "class C:\n\tx = 1\n\t@staticmethod\n\tdef m():\n\t\treturn (1,\n2)\n",
    "if X:\n    def h():\n        '\\''\n# flush left\n        yield\nelse:\n    y = {1: 2}\n",
    "def crlf():\r\n    return 1\r\n",
]


@given(st.lists(st.sampled_from(PIECES), max_size=6))
def test_an_outline_parses_and_keeps_its_line_numbers(pieces):
    data = ("".join(pieces) + "last = 1").encode()
    for cut in (outline, typed_outline):
        assert ast.parse(cut(data, lambda start, end: False)).body[-1].lineno == len(data.splitlines())
