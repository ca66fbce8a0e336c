"""A move stops where the patched code refers to something that the new release no longer has."""

import ast
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from patchseries import api
from patchseries.analysis.references import broken_references
from patchseries.languages.python.lint import gained_faults
from patchseries.languages.python.outline import outline, typed_outline
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.values import File
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.model.tree import MemoryTree
from patchseries.rebase.carry import carry
from support.carrying import files
from support.project import DEMO, replacing, snapshot, unified, write

LIB = """\
import abc

import torch


class Request:
    def __init__(self):
        self.tokens = []
        self.elapsed = 0


def helper(x, scale=1):
    return x * scale


def report(request):
    return request.elapsed


def pair(x):
    return x, x


class Base(abc.ABC, torch.nn.Module):
    def __init__(self):
        self.width = 1

    def hook(self, first, second):
        return first, second

    def drive(self):
        return self.hook(1, 2)

    def blend(self, left, right=None): ...


class Pool:
    def __init__(self, rows, depth=1): ...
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
SUBPOOL = "from demo.lib import Pool\nclass Sub(Pool):\n    def __init__(self):\n        super().__init__(1)\n"
FILES = {"demo/__init__.py": "", "demo/lib.py": LIB, "demo/app.py": APP}


def adding(*lines, after="    result = 1\n"):
    indent = after[: len(after) - len(after.lstrip())]
    return replacing(after, after + "".join(f"{indent}{line}\n" for line in lines), "demo/app.py", APP)


def new_file(*lines):
    return unified("demo/new.py", "", "".join(f"{line}\n" for line in lines)).replace("a/demo/new.py", "/dev/null")


def subclass(*lines):
    return new_file("from demo.lib import Base", "class Ours(Base):", *(f"    {line}" for line in lines))


HOOK = subclass("def hook(self, first, second): ...")


def changed(old, new):
    return {path: text.replace(old, new) for path, text in FILES.items()}


@pytest.fixture
def broken(tmp_path):
    """Gives what a move from `FILES` to other files breaks in a patch, as text. The releases are in memory."""
    (tmp_path / "vendor-pins.toml").touch()
    workspace = api.Workspace(tmp_path, cache_dir=tmp_path / "cache")

    def stack(version, texts):
        pin = Pin("demo", "demo", version, (), None, {"tree": repr(texts)}, {})
        return Stack.pristine({"demo": pin}, {"demo": MemoryTree(files(texts))})

    def move(text, new_files):
        patch, old, new = parse_patch("demo/p.patch", text.encode()), stack("1", FILES), stack("2", new_files)
        carried = carry(patch, old.trees["demo"], new.trees["demo"], ())
        stacks = old.push([patch]), new.with_patch(carried.patch, carried.changes)
        return "\n".join(map(str, (x for x in broken_references(workspace, {"img": stacks}) if x.severity == "error")))

    return move


BROKEN = {
    "attribute": (adding("request.tokens"), changed("tokens", "ids"), ["`tokens`", "now writes `ids`"]),
    "untyped attribute": (adding("untyped.elapsed"), changed("elapsed", "spent"), ["has it nowhere", "`spent`"]),
    "attribute that we also assign": (
        adding("self.lengths = self.lengths[:1]", after="        self.trimmed = True\n"),
        changed("self.lengths", "self.sizes") | {"demo/other.py": "def f(x):\n    return x.lengths\n"},
        ["`Batch` and its bases no longer do"],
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
        new_file("from .lib import helper, report  # type: ignore"),
        changed("def helper", "def a") | {"demo/lib.py": "class Request: ...\n"},
        ["`helper`", "`report`"],
    ),
    "upstream's new call": (
        replacing("def helper(x, scale=1):", "def helper(x, ours, scale=1):", "demo/lib.py", LIB),
        FILES | {"demo/fresh.py": "from demo.lib import helper\n\nhelper(1)\n"},
        ["demo/fresh.py:3", "`ours`"],
    ),
    "override": (
        HOOK,
        changed("first, second):", "first, second, third=0):"),
        ["override of method `hook`", "third=0"],
    ),
    "override of nothing": (HOOK, changed("hook", "callback"), ["nothing calls it"]),
    "unpacking": (
        subclass("def f(self):", "    a, b = self.hook(1, 2)"),
        changed("return first, second", "return first, second, 3"),
        ["returns 3 values, and 2 are unpacked"],
    ),
    "untyped call that gives an argument twice": (
        adding("untyped.hook(1, second=2)"),
        changed("first, second):", "second, first=0):"),
        ["`second` is given twice"],
    ),
    "untyped call": (adding("untyped.blend(1, right=2)"), changed("right", "other"), ["no parameter `right`"]),
    "attribute of a torch module": (
        subclass("def f(self):", "    return self.width"),
        changed("self.width", "self.size") | {"demo/other.py": "class Other:\n    width = 1\n"},
        ["`Ours` and its bases no longer do"],
    ),
    "attribute of a torch module that we hold": (
        new_file("from demo.lib import Base", "def f(layer: Base, base):", "    layer.width", "    base.width"),
        changed("self.width", "self.size") | {"demo/other.py": "class Other:\n    width = 1\n"},
        ["new.py:3", "new.py:4", "`Base` and its bases no longer do"],
    ),
    "read-only attribute": (
        adding("request.elapsed = 1"),
        changed("        self.elapsed = 0\n", "\n    @property\n    def elapsed(self): ...\n"),
        ["read-only"],
    ),
    "upstream's new subclass": (
        replacing("rows, depth", "rows, ours, depth", "demo/lib.py", LIB),
        FILES | {"demo/other.py": SUBPOOL},
        ["`ours`"],
    ),
    "import under a test of our own state": (
        new_file("def f(self):", "    if self.kv_version or hasattr(self, 'x'):", "        from demo.lib import pair"),
        changed("pair", "couple"),
        ["`pair`"],
    ),
    "starred name": (new_file("from demo.lib import *", "helper(1)"), changed("helper", "aid"), ["`helper`"]),
}


@pytest.mark.parametrize("case", BROKEN)
def test_what_a_move_breaks_is_found(broken, case):
    patch, new_files, said = BROKEN[case]
    out = broken(patch, new_files)
    assert [part for part in said if part not in out] == []


SOUND = {
    "it failed before too": (adding("request.never"), changed("elapsed", "spent")),
    "it was untyped before": (adding("untyped.never"), changed("untyped)", "untyped: Request)")),
    "it is guarded": (adding("if hasattr(untyped, 'tokens'):", "    untyped.tokens"), changed("tokens", "ids")),
    "we put it on the object": (adding("untyped.ours = 1", "untyped.ours"), changed("untyped)", "untyped: Request)")),
    "the base renames a positional parameter": (HOOK, changed("second", "other")),
    "the base changes only a type": (
        subclass("def hook(self, first, second) -> int:", "    return 1"),
        changed("first, second):", "first, second) -> tuple:"),
    ),
    "another package has the method": (
        adding("untyped.drive()"),
        changed("drive(self)", "drive(self, x)") | {"demo/other.py": "def f(car):\n    car.drive()\n"},
    ),
    "the call never fitted": (adding("untyped.drive(1, 2)"), changed("drive(self)", "drive(self, x)")),
    "it runs for type checkers alone": (
        new_file("import typing", "if not typing.TYPE_CHECKING: ...", "else:", "    from demo.lib import helper"),
        changed("helper", "aid"),
    ),
    "the override never fitted": (subclass("def hook(self): ..."), changed("second):", "second, third=0):")),
    "a star takes the new value": (adding("a, *b = untyped.hook(1, 2)"), changed("return first,", "return 0, first,")),
    "a subclass has the attribute now": (
        new_file("def f(base):", "    base.width"),
        changed("self.width", "self.size") | {"demo/other.py": "def f(base):\n    return base.width\n"},
    ),
    "we set it and read it": (adding("untyped.elapsed = 1", "untyped.elapsed"), changed("elapsed", "spent")),
    "upstream's own fault": (adding("request.tokens"), changed("    return result", "    return request.typo")),
    "setattr builds it": (
        adding("request.tokens"),
        changed("self.tokens = []", "for x in ['tok']:\n            setattr(self, f'{x}ens', [])"),
    ),
}


@pytest.mark.parametrize("case", SOUND)
def test_only_what_the_move_breaks_counts(broken, case):
    assert broken(*SOUND[case]) == ""


def test_a_reference_into_another_pin_counts(project):
    project.pin(FILES)
    project.pin({"user/__init__.py": "A = 1\n"}, "user")
    project.add("demo/p.patch", adding("result = 2"))
    project.add("user/p.patch", replacing("A = 1", "from demo.lib import helper", "user/__init__.py", "A = 1\n"))
    project.index.publish("demo", "2.0", changed("helper", "aid"))
    result = project.json("refresh --to demo==2.0 --dry-run", status=3)
    assert [x["patch"] for x in result["patches"] if x["conflicts"]] == ["user/p.patch"]


@pytest.mark.parametrize("program", ["#!/bin/sh\necho []; exit 101\n", "not a program"])
def test_a_type_checker_that_fails_is_an_error(project, monkeypatch, tmp_path, program):
    project.pin(FILES)
    project.add("demo/p.patch", adding("request.tokens"))
    write(tmp_path / "ty", program)
    (tmp_path / "ty").chmod(0o755)
    monkeypatch.setattr("patchseries.analysis.type_checker._program", lambda: tmp_path / "ty")
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    (error,) = api.check(api.Workspace(project.root)).errors
    assert (error.code, "--quick" in error.hints[-1]) == ("type-checker-failed", True)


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
    (error,) = project.json("check", status=1)["errors"]
    assert "`typo`" in error["details"][0]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("import os\n", "", "undefined name 'os'"),
        ("import os\n", "import os as system\n", "undefined name 'os'"),
        ("import os\n", "import os\ndel os\n", "undefined name 'os'"),
        ("        return os.sep\n", "def cut(): ...\n", "no longer parses"),
        ("class A:\n", "", "no longer parses"),
        ("if x:\n", "if x:\n        nonlocal y\n", "no binding for nonlocal 'y' found"),
        ("class A:\n", "@os.dataclass\nclass A:\n    a: int = 1\n    b: int\n", "the field 'b' has no default"),
    ],
)
def test_an_edit_can_break_a_function_that_it_does_not_touch(old, new, fault):
    text = "import os\n\nX = 1\n\nclass A:\n    def f(self, x):\n      if x:\n        return os.sep\n"
    (found,) = gained_faults("a.py", File(text.encode()), File(text.replace(old, new).encode()))
    assert found.message == fault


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


@pytest.mark.parametrize(
    ("first", "added", "is_broken"),
    [
        ("", "def f():\n    return Config()\n", True),
        ("", "def f(x: Config): ...\n", True),
        ("from __future__ import annotations\n", "def f(x):\n    return isinstance(x, Config)\n", True),
        ("from __future__ import annotations\n", "def f(x: Config) -> Config: ...\n", False),
        ("", "def f(x: 'Config'):\n    y: Config = x\n", False),
        ("", "def f():\n    from demo import Config\n    return Config()\n", False),
        ("", "else:\n    Config = dict\nx = Config()\n", False),
        ("", "class Ours(Config if TYPE_CHECKING else object): ...\n", False),
        ("", "if not TYPE_CHECKING:\n    Base = object\nelse:\n    Base = Config\n", False),
        ("", "def f():\n    try: ...\n    except OSError as Config:\n        return Config\n", False),
        ("", "def f(x):\n    match x:\n        case [Config]:\n            return Config\n", False),
        ("", "if not TYPE_CHECKING:\n    Config()\n", True),
        ("", "if TYPE_CHECKING and print:\n    Config()\n", False),
        ("", "def f(Config):\n    return lambda: Config()\n", False),
        ("", "def f():\n    from demo import Config\ndef g():\n    return Config()\n", True),
    ],
)
def test_a_name_that_is_imported_for_type_checkers_is_not_there_at_run_time(first, added, is_broken):
    text = f"{first}from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from demo import Config\n"
    found = gained_faults("a.py", File(text.encode()), File((text + added).encode()))
    assert [fault.message for fault in found] == ["'Config' is imported only under TYPE_CHECKING"] * is_broken


def test_an_import_that_we_keep_for_type_checkers_breaks_a_function_that_we_do_not_touch():
    text = "from typing import TYPE_CHECKING\n{}from demo import Config\nX = 1\n\n\ndef f():\n    return Config()\n"
    before, after = (File(text.format(guard).encode()) for guard in ("", "if TYPE_CHECKING:\n    "))
    assert [fault.place.line for fault in gained_faults("a.py", before, after)] == [8]


def test_a_move_stops_where_our_enum_member_would_become_an_alias(project):
    text = "from enum import Enum\nclass Mode(Enum):\n" + "".join(f"    M{n} = {n}\n" for n in range(9))
    project.pin({"demo/mode.py": text})
    project.add("demo/p.patch", replacing("= 8\n", "= 8\n    OURS = 9\n", "demo/mode.py", text))
    project.index.publish("demo", "2.0", {"demo/mode.py": text.replace("= 0\n", "= 0\n    THEIRS = 9\n")})
    assert "two members of Mode have the value 9" in str(project.json("refresh --to demo==2.0 --quick", status=3))


@pytest.mark.parametrize("is_parked", [False, True])
def test_added_imports_are_looked_up_without_the_type_checker(project, is_parked):
    project.pin({"demo/lib.py": LIB, "demo/app.py": APP, "demo/old.py": "", "demo/gone.py": ""})
    guarded = "try: import demo.gone\n    except ImportError: pass"
    added = f"import os.nothing, demo.old\n    from .lib import helper, pair\n    {guarded}"
    project.add("demo/p.patch", replacing("result = 1", f"{added}\n    result = 1", "demo/app.py", APP))
    write(project.root / "series/img", "#" * is_parked + "demo/p.patch\n")
    project.index.publish("demo", "2.0", {"demo/lib.py": LIB.replace("helper", "scaled"), "demo/app.py": APP})
    report = project.json(
        "refresh --to demo==2.0 --dry-run" + " --quick" * (not is_parked), status=0 if is_parked else 3
    )
    ((conflict,),) = (patch["conflicts"] for patch in report["parked" if is_parked else "patches"])
    assert conflict["places"] == [
        "demo/app.py:6: imports demo.lib.helper, which does not exist",
        "demo/app.py:5: imports demo.old, which does not exist",
    ]


def test_a_merge_within_one_release_looks_up_the_imports_of_a_resolution(demo):
    demo.add("demo/more.patch", replacing("x + 20", "x + 200", text=DEMO["demo/core.py"].replace("x + 2", "x + 20")))
    demo.run("push")
    demo.edit("x + 20", "x + 21")
    demo.run("refresh --merge", status=3)
    demo.run("resolve --take patch")
    demo.edit("x + 200", "x + 200; import demo.gone")
    assert "imports demo.gone, which does not exist" in demo.refused("refresh --continue")


def test_a_move_that_cannot_be_checked_is_not_saved(demo):
    demo.index.publish("demo", "2.0", DEMO | {"demo/core.py": "# new\n" + DEMO["demo/core.py"]})
    write(Path(demo.env["SERIES_CACHE_DIR"], "v1/unpacked"), "a file where a folder has to be made")
    before = snapshot(demo.root)
    assert "--quick" in demo.refused("refresh --to demo==2.0")
    assert snapshot(demo.root) == before
    demo.run("refresh --to demo==2.0 --quick")


@pytest.fixture
def backported(project):
    """The words that import a patch for 0.9, which calls a method that the pin has renamed."""
    old = "class Request:\n    def tokens(self): ...\n"
    app = "from demo.lib import Request\n\n\ndef run(request: Request):\n    return 0\n"
    project.index.publish("demo", "0.9", DEMO | {"demo/lib.py": old, "demo/app.py": app})
    project.pin(DEMO | {"demo/lib.py": old.replace("tokens", "ids"), "demo/app.py": app})
    project.add("demo/lower.patch", replacing("x + 2", "step_1(x, its_own_fault=1)"))
    write(project.root.parent / "p.diff", replacing("return 0", "return request.tokens()", "demo/app.py", app))
    return "import ../p.diff --into img --from demo==0.9"


def test_an_import_from_another_release_gets_a_moves_checks(project, backported):
    said = project.refused(backported)
    assert "demo/app.py:5: Object of type `Request` has no attribute `tokens`; upstream now writes `ids`" in said
    assert "its_own_fault" not in said
    assert "added demo/p.patch" in project.run(f"{backported} --quick").out


@pytest.mark.parametrize("name", ["ids", "tokens"])
def test_a_merge_waits_until_the_reference_is_mended_or_accepted(project, backported, name):
    project.run(f"{backported} --merge", status=3)
    project.run("refresh --continue", status=3)
    project.edit("tokens", name, "demo/app.py")
    project.run("refresh --continue" + " --accept" * (name == "tokens"))
    assert f"+    return request.{name}()" in project.read("patches/demo/p.patch")


def test_a_guarded_reference_is_a_warning_with_a_code_and_a_place(project):
    project.pin(FILES)
    project.add("demo/p.patch", adding("if hasattr(untyped, 'tokens'):", "    untyped.tokens"))
    project.index.publish("demo", "2.0", changed("tokens", "ids"))
    report = project.json("refresh --to demo==2.0")
    (found,) = report["findings"]
    assert (found["code"], found["severity"], found["name"]) == ("guarded-reference", "warning", "tokens")
    assert found["place"] == {"image": "img", "pin": None, "patch": "demo/p.patch", "path": "demo/app.py", "line": 7}
    assert report["warnings"] == [f"demo/p.patch: demo/app.py:7: {found['message']}; upstream now writes `ids`"]
