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
