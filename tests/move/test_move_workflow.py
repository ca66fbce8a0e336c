"""refresh --to across patches, images and conflicts; outlook; review."""

import pytest

from support.project import CORE, DEMO, replacing, snapshot, tool, unified, write

SHIFTED = DEMO | {"demo/core.py": f"# licence\n{CORE}"}
CLASHING = DEMO | {"demo/core.py": CORE.replace("x + 2", "x + 3 - 1"), "demo/util.py": "LIMIT = 5\nNAME = 'util'\n"}


def outcomes(report):
    return [row["outcome"] for row in report["patches"]]


def stored(project):
    return snapshot(project.root, without=("vendor/",))


@pytest.fixture
def waiting(demo):
    """Both patches conflict with 2.0, and the move waits at the first."""
    demo.index.publish("demo", "2.0", CLASHING)
    demo.run("apply")
    demo.before = snapshot(demo.root, without=(".series",))
    result = demo.run("refresh --to demo==2.0", status=3)
    assert result.out.count("conflict ") == 2
    assert all(text in result.err for text in ("vendor/img/demo/core.py", "--continue", "--skip", "--abort"))
    return demo


def test_markers_show_all_three_versions(waiting):
    assert (
        "def step_2(x):\n<<<<<<< demo 2.0\n    y = x + 3 - 1\n||||||| demo 1.0\n    y = x + 2\n"
        "=======\n    y = x + 20\n>>>>>>> demo/one.patch\n    return y * 2\n"
    ) in waiting.vendored()


def test_resolve_then_skip(waiting):
    before = stored(waiting)
    assert "markers" in waiting.refused("refresh --continue")
    write(waiting.root / "vendor/img/demo/core.py", CORE.replace("x + 2", "x + missing"))
    assert "undefined name 'missing'" in waiting.refused("refresh --continue")
    waiting.edit("missing", "21")
    assert "unsaved" in waiting.refused("refresh --to demo==2.0")
    waiting.run("refresh --continue", status=3)
    assert stored(waiting) == before
    assert outcomes(waiting.json("refresh --skip")) == ["merged", "skipped"]
    assert waiting.read("series/img") == "demo/one.patch\n"
    assert waiting.read("patches/demo/one.patch").startswith("Subject: One\n")
    assert waiting.vendored() == CORE.replace("x + 2", "x + 21")
    waiting.run("status")
    waiting.run("check")


def test_a_resolution_may_empty_the_patch(waiting):
    for path, status in (("demo/core.py", 3), ("demo/util.py", 0)):
        write(waiting.root / "vendor/img" / path, CLASHING[path])
        waiting.run("refresh --continue", status=status)
    assert (waiting.read("series/img"), list((waiting.root / "patches").iterdir())) == ("", [])
    waiting.run("status")


def test_abort_restores_everything(waiting):
    waiting.run("refresh --skip", status=3)
    assert "fits no change" in waiting.refused("refresh --continue --move demo/util.py=demo/typo.py")
    waiting.run("refresh --abort")
    assert snapshot(waiting.root, without=(".series",)) == waiting.before
    waiting.run("status")
    assert "no pin move" in waiting.refused("refresh --continue")


def test_nothing_else_writes_while_a_move_waits(waiting):
    waiting.index.publish("demo", "3.0", DEMO)
    for command in ("apply", "pin sync", "refresh --to demo==3.0"):
        assert "--abort" in waiting.refused(command, status=3)
    write(waiting.root / "series/img", "demo/one.patch\n")
    assert "changed while" in waiting.refused("refresh --skip")


def test_unsaved_edits_stop_a_move(demo):
    demo.index.publish("demo", "2.0", SHIFTED)
    demo.run("apply")
    demo.edit("* 8", "* 80")
    assert "unsaved" in demo.refused("refresh --to demo==2.0")
    demo.run("refresh --to demo==2.0 --force")
    demo.run("status")


def test_there_and_back_again(demo):
    demo.index.publish("demo", "2.0", SHIFTED)
    write(demo.root / "vendor-pins.toml", f"# ours\n{demo.read('vendor-pins.toml')}")
    pins, untouched = demo.read("vendor-pins.toml"), demo.root / "patches/demo/two.patch"
    written = untouched.stat().st_mtime_ns
    assert outcomes(demo.json("refresh --to demo")) == ["shifted", "unchanged"]
    assert outcomes(demo.json("refresh --to 'demo<2'")) == ["shifted", "unchanged"]
    assert (demo.read("vendor-pins.toml"), untouched.stat().st_mtime_ns) == (pins, written)


def test_stacked_and_shared_patches(demo):
    once = CORE.replace("x + 2", "x + 20")
    demo.add("demo/more.patch", replacing("x + 20", "x + 200", text=once))
    write(demo.root / "series/other", "demo/one.patch\n")
    renamed = {path.replace("core", "steps"): text for path, text in SHIFTED.items()}
    demo.index.publish("demo", "2.0", renamed)
    assert outcomes(demo.json("refresh --to demo==2.0")) == ["moved", "unchanged", "moved"]
    demo.run("check")
    for image, line in (("img", "x + 200\n"), ("other", "x + 20\n")):
        demo.run("apply", image)
        assert line in demo.vendored("demo/steps.py", image)


def test_a_conflict_that_follows_from_an_earlier_one_says_so(demo):
    demo.add("demo/more.patch", replacing("x + 20", "x + 200", text=CORE.replace("x + 2", "x + 20")))
    demo.index.publish("demo", "2.0", CLASHING)
    report = demo.json("refresh --to demo==2.0", status=3)
    assert outcomes(report) == ["conflict"] * 3
    found = report["patches"][-1]["findings"][-1]
    assert (found["code"], found["place"]["patch"]) == ("judged-without", report["patches"][-1]["patch"])
    assert ["judged without demo/one.patch" in str(row["notes"]) for row in report["patches"]] == [False, False, True]
    write(demo.root / "vendor/img/demo/core.py", CORE.replace("x + 2", "x + 20"))
    assert outcomes(demo.json("refresh --continue", status=3))[1:] == ["conflict", "unchanged"]


def test_one_image_moves_alone_on_a_fork(demo):
    write(demo.root / "series/stuck", "demo/two.patch\n")
    demo.index.publish("demo", "2.0", SHIFTED)
    report = demo.json("refresh img --to demo==2.0")
    assert [(row["pin"], row["forked_from"]) for row in report["pins"]] == [("demo-img", "demo")]
    assert demo.read("series/img") == "demo-img/one.patch\ndemo-img/two.patch\n"
    assert sorted(snapshot(demo.root / "patches")) == ["demo-img/one.patch", "demo-img/two.patch", "demo/two.patch"]
    assert [row["version"] for row in demo.json("pin list")["pins"]] == ["1.0", "2.0"]
    demo.run("check")
    assert [row["pin"] for row in demo.json("refresh img --to demo==1.0")["pins"]] == ["demo-img"]


def test_a_fork_is_made_only_once_its_conflicts_are_resolved(demo):
    write(demo.root / "series/stuck", "demo/two.patch\n")
    demo.index.publish("demo", "2.0", DEMO | {"demo/core.py": CLASHING["demo/core.py"]})
    demo.run("apply img")
    before = stored(demo)
    demo.run("refresh img --to demo==2.0", status=3)
    assert stored(demo) == before
    write(demo.root / "vendor/img/demo/core.py", CORE.replace("x + 2", "x + 21"))
    demo.run("refresh --continue")
    demo.run("check")
    demo.run("status img")


def test_pins_move_together_and_a_requirement_is_pointed_out(demo):
    demo.pin({"kern/a.py": "A = 1\n"}, "kern-python")
    demo.add("kern-python/a.patch", unified("kern/a.py", "A = 1\n", "A = 2\n"))
    demo.index.publish("demo", "2.0", SHIFTED, requires=["kern-python==2.0"])
    demo.index.publish("kern-python", "2.0", {"kern/a.py": "A = 1\n"})
    assert "add --to kern-python==2.0" in demo.run("refresh --to demo==2.0 --dry-run").err
    assert demo.run("refresh --to demo==2.0 --to kern_python==2.0").err == ""
    assert "go together" in demo.run("refresh --to kern-python==1.0 --dry-run").err
    assert [row["version"] for row in demo.json("pin list")["pins"]] == ["2.0", "2.0"]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("--to dmeo==2.0", 1, "did you mean demo"),
        ("--to demo==9", 1, "no release"),
        ("--to demo --to demo==1.0", 2, "twice"),
        ("--to demo --abort", 2, "do not go together"),
        ("--dry-run", 2, "--to"),
    ],
)
def test_bad_arguments(demo, arguments, status, said):
    assert said in demo.refused(f"refresh {arguments}", status=status)


def test_outlook_finds_the_newest_free_release(demo):
    for version, files in (("0.9", DEMO), ("2.0", SHIFTED), ("3.0", CLASHING), ("4.0rc1", DEMO)):
        demo.index.publish("demo", version, files)
    before = snapshot(demo.root)
    (pin,) = demo.json("outlook")["pins"]
    assert {row["version"]: list(row["outcomes"].values()) for row in pin["releases"]} == {
        "2.0": ["shifted", "unchanged"],
        "3.0": ["conflict", "conflict"],
    }
    assert "needs no hands: 2.0" in demo.run("outlook demo").out
    assert "| `demo/one.patch` | shifted | conflict |" in demo.run("outlook --markdown").out
    assert snapshot(demo.root) == before


def test_outlook_of_one_image_says_why_it_has_the_patches_of_others(demo):
    assert "shared" not in demo.run("outlook -s img").err
    write(demo.root / "series/other", "demo/one.patch\n")
    assert "the pin demo is shared, so the patches of img are tried too" in demo.run("outlook -s other/").err
    assert "shared" not in demo.run("outlook").err


@pytest.fixture
def committed(demo):
    """The repository lies in a subfolder of a git repository."""
    for command in (["init", "-q"], ["add", "repo"], ["commit", "-qm", "start"]):
        tool("git", *command, cwd=demo.root.parent)
    return demo


def test_review_leaves_out_the_noise(committed):
    assert "nothing changed" in committed.run("review").out
    committed.index.publish("demo", "2.0", {path.replace("util", "misc"): text for path, text in SHIFTED.items()})
    committed.run("refresh --to demo==2.0")
    review = committed.json("review HEAD")
    assert review["pins"] == [{"pin": "demo", "old": "demo 1.0", "new": "demo 2.0"}]
    assert [(x["patch"], x["changes"], x["lines"]) for x in review["patches"]] == [
        ("demo/two.patch", ["retargeted"], [])
    ]
    assert review["noise_only"] == ["demo/one.patch"]


def test_review_shows_real_changes(committed):
    write(committed.root / "patches/demo/one.patch", "Subject: <b>*One*\n\n" + replacing("x + 2", "x + 21  # ```"))
    write(committed.root / "series/img", "demo/two.patch\ndemo/one.patch\n")
    committed.add("demo/three.patch", replacing("* 8", "* 80"))
    review = committed.json("review")
    assert review["patches"][0]["lines"] == ["- +    y = x + 20", "+ +    y = x + 21  # ```"]
    assert (review["series"][0]["added"], len(review["series"][0]["reordered"])) == (["demo/three.patch"], 1)
    markdown = committed.run("review --markdown").out
    assert "````diff" in markdown
    assert r"\<b\>\*One\*" in markdown
    (committed.root / "patches/demo/two.patch").unlink()
    write(committed.root / "series/img", "demo/one.patch\ndemo/three.patch\n")
    assert "demo/two.patch: dropped" in committed.run("review").out
    assert "no-such" in committed.refused("review no-such")
