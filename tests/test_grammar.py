"""Rules of the command line that hold for every command."""

import json

import pytest

from patchseries.main import COMMANDS
from support.project import replacing, tool, write


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("status --offline=false", "does not take a value"),
        ("top -s img --series other", "more than once"),
        ("-C . top -C .", "more than once"),
        ("pin add demo --as a --as b", "more than once"),
        ("apply --on-top", "--on-top is only for installed packages"),
        ("bisect --allow-drift -- true", "--allow-drift is only for installed packages"),
        ("refresh --to demo --merge", "--merge is only for saving edits"),
        ("refresh a b", "more than one image is only for a move"),
        ("refresh --abort --quick", "--quick is only for --to, --continue or --skip"),
        ("refresh --skip --accept", "--accept is only for --continue"),
        ("capture --overlay x --map a=b", "--map is only for a script"),
        ("resolve --force", "--force is only for --redo"),
        ("vendor --dry-run", "--dry-run is only for --prune"),
        ("aply", "Did you mean 'apply'"),
    ],
)
def test_wrong_usage(project, command, said):
    assert said in project.refused(command, status=2)


def test_global_options_may_follow_the_command_but_not_steal_a_value(demo):
    demo.run("new -m --offline x -C", demo.root, cwd=demo.root.parent)
    assert demo.run("header").out == "Subject: --offline\n\n"
    demo.clear_cache()
    assert "offline" in demo.refused("pop -a --offline")


@pytest.mark.parametrize(("command", "status", "code"), [("top --nope", 2, "usage"), ("pop", 1, "no-patch-applied")])
def test_a_refusal_under_json_is_json(demo, command, status, code):
    result = demo.run(command, "--json", status=status)
    error = json.loads(result.out)["error"]
    assert error["code"] == code
    assert error["message"] in result.err
    assert error["hints"][0] in result.err


def test_help_lists_each_command_under_its_task(project):
    sections = {text.partition(":\n")[0]: text for text in project.run("--help").out.split("\n\n")}
    for task, names in COMMANDS.items():
        assert all(f"\n  {name} " in sections[task] for name in names)


@pytest.mark.parametrize(
    "command", ["import fix.diff --into img", "capture --into img --overlay patches", "bisect -- true"]
)
def test_a_series_that_does_not_apply_is_refused_with_a_hint(demo, command):
    write(demo.root / "fix.diff", replacing("x + 7", "x + 70"))
    write(demo.root / "patches/demo/one.patch", demo.read("patches/demo/one.patch").replace("* 2", "* 3"))
    assert "does not apply" in demo.refused(command)


@pytest.mark.parametrize("command", ["check --quick", "list", "status", "refresh", "export --format diff -o x.diff"])
def test_s_is_another_spelling_of_the_image_argument(demo, command):
    write(demo.root / "series/other", "")
    demo.run("apply -s img")
    assert demo.json(f"{command} -s img") == demo.json(f"{command} img")
    assert "no image named imq" in demo.refused(f"{command} -s imq")
    assert "IMAGE and -s do not go together" in demo.refused(f"{command} img -s img", status=2)


def test_s_is_another_spelling_of_into(demo):
    write(demo.root / "fix.diff", replacing("x + 7", "x + 70"))
    write(demo.root / "overlay/demo/extra.py", "EXTRA = 1\n")
    assert list(demo.json("import fix.diff -s img -s new")["images"]) == ["img", "new"]
    assert demo.json("capture --overlay overlay -s new")["image"] == "new"
    assert "--into and -s do not go together" in demo.refused("import fix.diff --into a -s b", status=2)
    assert "more than once" in demo.refused("capture --overlay overlay -s img -s new", status=2)


def test_s_chooses_the_pins_of_an_image(demo):
    demo.run("pin add demo==1.0 --as twin")
    demo.run("new twin/fix -s other")
    for command in ("vendor", "outlook --quick"):
        assert [row["pin"] for row in demo.json(f"{command} -s other")["pins"]] == ["twin"]
        assert "no image named imq" in demo.refused(f"{command} -s imq")


def test_s_limits_a_review_to_one_image(demo):
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        tool("git", *words, cwd=demo.root)
    demo.run("pin add demo==1.0 --as twin")
    demo.run("new twin/fix -s other")
    demo.run("header -r -s img one", stdin=b"Subject: Reworded\n")
    for image, pins, patches in (("img", [], ["demo/one.patch"]), ("other", ["twin"], ["twin/fix.patch"])):
        found = demo.json(f"review -s {image}")
        assert ([x["pin"] for x in found["pins"]], [x["patch"] for x in found["patches"]]) == (pins, patches)


@pytest.mark.parametrize(
    ("typed", "offered"), [("check -s i", "img"), ("push demo/o", "demo/one.patch"), ("pin remove d", "demo")]
)
def test_the_shell_completes_images_patches_and_pins(demo, typed, offered):
    words = {"COMP_WORDS": f"series {typed}", "COMP_CWORD": str(len(typed.split()))}
    demo.env |= {"_SERIES_COMPLETE": "complete_bash", **words}
    assert demo.run("").out.split() == [offered]
