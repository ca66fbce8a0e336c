import pytest

from support.project import DEMO, replacing, snapshot, write


def test_a_sound_repository_passes_and_is_not_written_to(demo):
    before = snapshot(demo.root)
    assert demo.json("check") == {"ok": True, "images": {"img": True}, "errors": [], "warnings": []}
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
    assert demo.json("check")["warnings"] == ["img: app 1.0 requires demo==2.0, but demo pins 1.0"]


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
    assert project.json("check") == {"ok": True, "images": {"img": True}, "errors": [], "warnings": []}


def test_the_type_checkers_other_findings_are_warnings(demo):
    demo.add("demo/p.patch", importing("step_1(x, nope=1)", "step_2()  # ty: ignore"))
    (warning,) = demo.json("check")["warnings"]
    assert warning.startswith("demo/p.patch: demo/core.py:28: ")


def test_a_type_check_that_cannot_run_says_so(demo):
    demo.run("check --quick")
    assert "were not checked in img" in demo.run("--offline check").err
    assert demo.run("--offline check --quick").err == ""


def test_syntax_that_this_python_lacks_is_named_or_stepped_around(project):
    future = {"demo/core.py": DEMO["demo/core.py"] + "def f():\n    a ?? b\n", "demo/util.py": "LIMIT = 1\na ?? b\n"}
    project.pin(DEMO | future)
    project.add("demo/p.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py", future["demo/util.py"]))
    assert "demo/util.py was not checked" in project.run("check --quick").err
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
