import pytest

from support.project import DEMO, replacing, snapshot, unified, write

PASSED = {"ok": True, "images": {"img": True}, "errors": [], "warnings": [], "findings": []}


def test_a_sound_repository_passes_and_is_not_written_to(demo):
    before = snapshot(demo.root)
    assert demo.json("check") == PASSED
    assert snapshot(demo.root) == before
    assert not (demo.root / "vendor").exists()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (replacing("x + 6", "x +"), "no longer parses"),
        (replacing("x + 6", "x + missing"), "line 27: undefined name 'missing'"),
        (replacing("x + 6", "dict(a=1, a=2)"), "'a' is repeated"),
        ("Subject: to be written\n", "has no diff"),
    ],
)
def test_a_patch_that_applies_can_still_fail(demo, text, reason):
    demo.add("demo/p.patch", text)
    demo.run("apply")
    assert reason in demo.refused("check")


def test_a_fault_that_upstream_has_is_not_ours(project):
    text = DEMO["demo/core.py"] + "print(inherited)\n"
    project.pin({"demo/core.py": text})
    project.add("demo/p.patch", replacing("x + 2", "x + 20"))
    assert "check passed" in project.run("check").out


def test_all_problems_are_reported_at_once(demo):
    write(demo.root / "patches/demo/stray.patch", replacing("x + 6", "x + 60"))
    demo.add("demo/new.patch", "--- a/demo/__init__.py\n+++ b/demo/__init__.py\n@@ -0,0 +1 @@\n+X = 1\n", sync=False)
    demo.pin({"other/a.py": ""}, "other")
    write(demo.root / "series/second", "other/absent.patch\n")
    message = demo.refused("check")
    for part in ("stray.patch is unused", "demo/__init__.py: not listed", "other/absent.patch is missing"):
        assert part in message


def test_pins_that_disagree_get_a_warning(demo):
    demo.pin({"app/a.py": "A = 1\n"}, "app", requires=["demo==2.0", "demo==3.0; extra == 'x'"])
    demo.add("app/p.patch", replacing("1", "2", "app/a.py", "A = 1\n"))
    report = demo.json("check")
    assert report["warnings"] == ["img: app 1.0 requires demo==2.0, but demo pins 1.0"]
    (found,) = report["findings"]
    assert (found["code"], found["place"]["image"], found["place"]["pin"]) == ("unmet-requirement", "img", "app")


def importing(*lines):
    return replacing("    y = x + 6\n", "    y = x + 6\n" + "".join(f"    {line}\n" for line in lines))


@pytest.mark.parametrize(
    "line", ["from demo.nothing import nope", "from demo.util import nope", "import demo.nope", "from . import nope"]
)
def test_an_import_that_the_pins_lack_fails(demo, line):
    demo.add("demo/p.patch", importing(line))
    (error,) = demo.json("check", status=1)["errors"]
    assert (error["code"], error["details"][0].partition(": ")[0]) == ("missing-import", "demo/core.py:28")
    demo.run("check --quick")


def test_imports_that_may_work_or_may_fail_pass(project):
    lazy = {"demo/lazy.py": "def __getattr__(name): ...\n", "demo/star.py": "from torch import *\n"}
    project.pin(DEMO | lazy | {"demo/_C.abi3.so": "", "demo/built.py": "from ._version import number\n"})
    lines = [
        "import torch.nope, demo._C",
        "from demo import _C",
        "from demo._version import number",
        "from demo.lazy import anything",
        "from demo.star import zeros",
        "try:\n        from demo.new import a\n    except ImportError:\n        from demo.old import a",
    ]
    project.add("demo/p.patch", importing(*lines))
    assert project.json("check") == PASSED


TYPED = """\
class Request:
    def __init__(self):
        self.ids = []

    def size(self): ...


class Timed:
    deadline = 0


class Chat(Request, Timed):
    def size(self, padded=False): ...


class Batch:
    rows = 0


def tag(request):
    request.label = ""


def scale(x: int) -> int:
    return x * 2


def step(request: Request, maybe: Request | None):
    pass
"""
USER = "from demo import m\n\n\ndef use(request: m.Request):\n    return m.scale(1), request.ids\n"


def typed(project, old, new, header=""):
    project.pin({"demo/__init__.py": "", "demo/m.py": TYPED, "demo/user.py": USER})
    project.add("demo/p.patch", header + replacing(old, new, "demo/m.py", TYPED))
    return project


@pytest.mark.parametrize(
    ("old", "new", "place", "name"),
    [
        ("pass", "scale(1, factor=3)", "demo/m.py:29", "factor"),
        ("pass", "scale()", "demo/m.py:29", "scale"),
        ("pass", "request.tokens", "demo/m.py:29", "tokens"),
        ("pass", "maybe.tokens", "demo/m.py:29", "tokens"),
        ("pass", "request.rows", "demo/m.py:29", "rows"),
        ("size(self): ...", "size(self): self.rows", "demo/m.py:5", "rows"),
        ("def scale", "def rescale", "demo/user.py:5", "scale"),
        ("(x: int)", "(x: int, y: int)", "demo/user.py:5", "scale"),
        ("self.ids", "self.tokens", "demo/user.py:5", "ids"),
    ],
)
def test_a_certain_crash_fails_unless_the_header_overrules_it(project, old, new, place, name):
    (error,) = typed(project, old, new).json("check", status=1)["errors"]
    assert (error["code"], error["details"][0].partition(": ")[0]) == ("broken-reference", place)
    field = f"False-Alarm: {place.partition(':')[0]} {name}"
    assert f"`{field}`" in project.refused("check")
    write(
        project.root / "patches/demo/p.patch", f"{field}, it is set later\r\n\n" + project.read("patches/demo/p.patch")
    )
    assert project.json("check") == PASSED


@pytest.mark.parametrize(("old", "new"), [("def load", "def read"), ("self.width =", "self.size =")])
def test_a_name_taken_from_a_class_with_an_unknown_base_fails(project, old, new):
    base = "import torch\nclass Base(torch.nn.Module):\n"
    base += "    def __init__(self):\n        self.width = 1\n    def load(self): ...\n"
    user = "from demo.base import Base\nclass Model(Base):\n"
    user += "    def run(self):\n        self.load(), self.width, self.eval()\n"
    project.pin({"demo/__init__.py": "", "demo/base.py": base, "demo/user.py": user})
    project.add("demo/p.patch", replacing(old, new, "demo/base.py", base))
    (error,) = project.json("check", status=1)["errors"]
    assert error["details"][0].startswith("demo/user.py:4: Object of type `Model` has no attribute")


def test_a_header_overrules_only_what_it_names(project):
    header = "False-Alarm: demo/m.py tokens\nFalse-Alarm: demo/user.py words\n\n"
    report = typed(project, "pass", "request.tokens, request.words", header).json("check", status=1)
    assert ["`words`" in error["details"][0] for error in report["errors"]] == [True]
    assert report["warnings"] == ["demo/p.patch: `False-Alarm: demo/user.py words` overrules nothing"]


def test_an_unreadable_overruling_is_refused(project):
    assert "cannot read `False-Alarm: all`" in typed(project, "pass", "0", "False-Alarm: all\n\n").refused("check")


@pytest.mark.parametrize("line", ["request.deadline", "request.label", "request.size(padded=True)", "scale('1')"])
def test_what_may_work_at_run_time_is_a_warning(project, line):
    (warning,) = typed(project, "pass", line).json("check")["warnings"]
    assert warning.startswith("demo/p.patch: demo/m.py:29: ")


def test_a_name_that_means_something_else_at_run_time_is_no_error(project):
    lines = ["from typing import TYPE_CHECKING", "from torch import scale", "if TYPE_CHECKING:"]
    lines += ["    from demo.m import scale", "def run():", "    scale(factor=1, x=1)", ""]
    typed(project, "pass", "0").add("demo/q.patch", unified("demo/new.py", "", "\n".join(lines)))
    (warning,) = project.json("check")["warnings"]
    assert "`factor`" in warning


@pytest.mark.parametrize(("module", "status"), [("torch", 0), ("demo.star", 0), ("demo.util", 1)])
def test_an_undefined_name_fails_unless_a_star_may_bring_it_in(project, module, status):
    project.pin(DEMO | {"demo/star.py": "from torch import *\n"})
    project.add("demo/p.patch", unified("demo/new.py", "", f"from {module} import *\nzeros(1)\n"))
    assert len(project.json("check", status=status)["errors"]) == status


def test_a_value_that_may_be_none_is_shown_on_request(project):
    assert typed(project, "pass", "maybe.ids").json("check")["warnings"] == []
    (warning,) = project.json("check --pedantic")["warnings"]
    assert "`None`" in warning


def test_a_type_check_that_cannot_run_fails(demo):
    demo.run("check --quick")
    assert "--quick" in demo.refused("--offline check")
    assert demo.json("--offline check", status=1)["images"] == {"img": False}
    assert demo.run("--offline check --quick").err == ""


def test_syntax_that_this_python_lacks_is_named_or_stepped_around(project):
    future = {"demo/core.py": DEMO["demo/core.py"] + "def f():\n    a ?? b\n", "demo/util.py": "LIMIT = 1\na ?? b\n"}
    project.pin(DEMO | future)
    project.add("demo/p.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py", future["demo/util.py"]))
    assert "demo/util.py was not checked" in project.run("check --quick").err
    assert "demo/util.py was not checked" in project.refused("check")
    project.add("demo/q.patch", replacing("x + 2", "x + missing"))
    assert "undefined name 'missing'" in project.refused("check --quick")


def test_a_fault_of_a_shared_patch_names_the_images_that_have_it(demo):
    for image in ("a", "b", "c"):
        demo.add("demo/p.patch", replacing("x + 6", "x + extra"), image, sync=False)
    demo.add("demo/extra.patch", replacing("def step_1", "extra = 1\ndef step_1"), "b")
    result = demo.json("check --quick", status=1)
    assert result["images"] == {"a": False, "b": True, "c": False, "img": True}
    assert [error["details"][-1] for error in result["errors"]] == ["this affects a, c"]


def test_parked_patches_empty_series_and_stray_files_pass(demo):
    write(demo.root / "series/img", "demo/one.patch\n# demo/two.patch\n")
    write(demo.root / "series/empty", "# All went upstream.\n")
    write(demo.root / "series/img.bak", "demo/absent.patch\n")
    demo.run("pin sync")
    result = demo.json("check")
    assert result["images"] == {"empty": True, "img": True}
    assert [warning.rpartition(" ")[2] for warning in result["warnings"]] == ["series/img.bak"]
