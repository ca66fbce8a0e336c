"""Moves in a whole project: groups of images, pins that rejoin, parked and retired patches, and unattended moves."""

import pytest

from support.project import CORE, DEMO, replacing, snapshot, unified, write

SHIFTED = DEMO | {"demo/core.py": f"# licence\n{CORE}"}
CLASHING = DEMO | {"demo/core.py": CORE.replace("x + 2", "x + 3 - 1")}


def pins(project):
    return {row["pin"]: row["version"] for row in project.json("pin list")["pins"]}


def patch_files(project):
    return sorted(snapshot(project.root / "patches"))


@pytest.fixture
def fleet(demo):
    """Three images share demo/one.patch."""
    for image in ("b", "c"):
        write(demo.root / "series" / image, "demo/one.patch\n")
    demo.index.publish("demo", "2.0", SHIFTED)
    return demo


def test_images_move_in_groups_and_end_on_one_pin(fleet):
    fleet.run("apply img")
    fleet.run("refresh b c --to demo==2.0 --quick")
    assert (pins(fleet), fleet.read("series/c")) == ({"demo": "1.0", "demo-b": "2.0"}, "demo-b/one.patch\n")
    report = fleet.json("refresh img --to demo==2.0 --quick")
    assert (report["pins"][0]["joined"], report["removed_pins"]) == ("demo-b", ["demo"])
    assert (
        [row["stored_as"] for row in report["patches"]]
        == patch_files(fleet)
        == ["demo-b/one.patch", "demo-b/two.patch"]
    )
    assert pins(fleet) == {"demo-b": "2.0"}
    fleet.run("status img")
    fleet.run("check --quick")


@pytest.mark.parametrize("answer", ["mend", "skip"])
def test_an_answer_leaves_alone_an_image_that_does_not_move(project, answer):
    project.pin()
    project.pin({"lib/__init__.py": "OLD = 1\nOTHER = 1\n"}, "lib")
    project.index.publish("lib", "2.0", {"lib/__init__.py": "NEW = 1\nOTHER = 1\n"})
    project.add("lib/a.patch", unified("lib/extra.py", "", "EXTRA = 1\n").replace("a/lib/extra.py", "/dev/null"))
    project.add("demo/use.patch", replacing("LIMIT = 1", "import lib\n\nLIMIT = lib.OLD", "demo/util.py"))
    write(project.root / "series/stays", listed := project.read("series/img"))
    shared = project.read("patches/demo/use.patch")
    project.run("refresh img --to lib==2.0", status=3)
    project.edit("lib.OLD", "lib.NEW", "demo/util.py")
    project.run("refresh --continue" if answer == "mend" else "refresh --skip")
    assert (project.read("series/stays"), project.read("patches/demo/use.patch")) == (listed, shared)
    assert project.read("series/img").split()[1:] == ["demo/use-img.patch"] * (answer == "mend")
    assert answer == "skip" or "lib.NEW" in project.read("patches/demo/use-img.patch")


@pytest.mark.parametrize("images", ["img b", "b img"])
def test_a_group_joins_the_pin_of_a_member_that_has_arrived(fleet, images):
    fleet.run("refresh b c --to demo==2.0 --quick")
    fleet.run(f"refresh {images} --to demo==2.0 --quick")
    assert (pins(fleet), patch_files(fleet)) == ({"demo-b": "2.0"}, ["demo-b/one.patch", "demo-b/two.patch"])


def test_a_pin_that_was_just_joined_joins_no_other(demo):
    demo.index.publish("demo", "2.0", SHIFTED)
    for image in ("b", "c"):
        demo.run(f"pin add demo==2.0 --as demo-{image}")
        demo.add(f"demo-{image}/own.patch", replacing("LIMIT = 1", "LIMIT = 3", "demo/util.py"), image)
    report = demo.json("refresh img b c --to demo==2.0 --quick")
    assert sorted({row["stored_as"] for row in report["patches"]} - {None}) == patch_files(demo)
    assert pins(demo) == {"demo-b": "2.0"}


@pytest.mark.parametrize("other", ["a", "z"])
def test_a_resolution_takes_no_edit_from_an_image_that_has_no_conflict(demo, other):
    demo.add("demo/shared.patch", replacing("x + 7", "x + 70"))
    write(demo.root / "series" / other, "demo/shared.patch\n")
    demo.index.publish("demo", "2.0", CLASHING)
    demo.run("refresh --to demo==2.0 --quick", status=3)
    demo.run("resolve --take patch")
    demo.edit("x + 7", "x + 35 * 2")
    demo.run("refresh --continue", status=3)
    demo.run("resolve --take upstream")
    assert f"would also change {other}" in demo.refused("refresh --continue")


def test_a_patch_that_differs_is_not_shared_on_joining(fleet):
    fleet.run("refresh b --to demo==2.0 --quick")
    write(fleet.root / "patches/demo/one.patch", "Subject: One\n\n" + replacing("x + 2", "x + 21"))
    fleet.run("refresh c --to demo==2.0 --quick")
    assert (fleet.read("series/b"), fleet.read("series/c")) == ("demo-b/one.patch\n", "demo-b/one-c.patch\n")
    assert "x + 21" in fleet.read("patches/demo-b/one-c.patch")
    fleet.index.publish("demo", "3.0", SHIFTED | {"demo/more.py": ""})
    fleet.run("refresh img b c --to demo==3.0 --quick")
    assert (list(pins(fleet).values()), len(patch_files(fleet))) == (["3.0"], 3)
    fleet.run("check --quick")


def test_parked_patches_are_carried_if_they_can_be(demo):
    write(demo.root / "patches/demo/hard.patch", replacing("x + 7", "x + 70"))
    write(demo.root / "series/img", "# demo/one.patch  # too slow\ndemo/two.patch\n# demo/hard.patch\n")
    write(demo.root / "patches/demo/damaged.patch", "--- a/x\n+++ b/x\n@@ -1,5 +1,5 @@\n")
    write(demo.root / "series/other", "demo/two.patch\n# demo/damaged.patch\n")
    moved = {
        "demo/__init__.py": "",
        "demo/util.py": DEMO["demo/util.py"],
        "demo/steps.py": CORE.replace("x + 7", "x - 1"),
    }
    demo.index.publish("demo", "2.0", moved)
    result = demo.run("refresh img --to demo==2.0 --quick")
    assert "the parked demo-img/hard.patch was not carried" in result.err
    assert demo.read("series/img") == "# demo-img/one.patch  # too slow\ndemo-img/two.patch\n# demo-img/hard.patch\n"
    assert "+++ b/demo/steps.py" in demo.read("patches/demo-img/one.patch")
    assert demo.read("patches/demo-img/hard.patch") == replacing("x + 7", "x + 70")
    assert "damaged.patch was not carried" in demo.run("refresh other --to demo==2.0 --quick").err


def test_applied_upstream_drops_a_patch_from_that_version_on(project):
    project.pin()
    fields = ["2.0", "2.0, replaced by a kernel", "2.1", "https://example.invalid/pull/1", "commit:1", "0123a45"]
    for number, field in enumerate(fields, 1):
        patch = f"Applied-Upstream: {field}\n\n" + replacing(f"x + {number}", f"x + {number}0")
        project.add(f"demo/{number}.patch", patch, f"i{number}", sync=number == len(fields))
    project.index.publish("demo", "2.0", CLASHING)
    project.index.publish("demo", "200", DEMO | {"demo/more.py": ""})
    releases = project.json("outlook --quick")["pins"][0]["releases"]
    assert [list(release["outcomes"].values()).count("upstream") for release in releases] == [2, 3]
    assert "demo/1.patch in 2.0 and later: its header decided" in project.run("outlook --quick").out
    assert "i1 has no patch left" in project.run("refresh --to demo==2.0 --quick").out
    assert patch_files(project) == [f"demo/{number}.patch" for number in (3, 4, 5, 6)]
    project.run("check --quick")


def test_as_far_as_clean_takes_releases_that_go_together(demo):
    demo.pin({"kern/a.py": "A = 1\n"}, "kern")
    demo.add("kern/a.patch", unified("kern/a.py", "A = 1\n", "A = 2\n"))
    for version, files, kern in (("2.0", SHIFTED, "A = 1\n"), ("3.0", DEMO, "A = 3\n"), ("4.0", CLASHING, "A = 1\n")):
        demo.index.publish("demo", version, files, requires=[f"kern=={version}"])
        demo.index.publish("kern", version, {"kern/a.py": kern})
    command = "refresh --to demo --to kern --as-far-as-clean --quick"
    assert "demo stops at 2.0" in demo.run(command, "--markdown").out
    assert pins(demo) == {"demo": "2.0", "kern": "2.0"}
    before = snapshot(demo.root)
    assert demo.json(command)["written"] is False
    assert snapshot(demo.root) == before


def test_a_file_that_differs_between_wheels_stops_only_its_patch(demo):
    for platform, name in (("x86_64", "util"), ("aarch64", "arm")):
        files = SHIFTED | {"demo/util.py": f"{DEMO['demo/util.py']}\n\n\nPLATFORM = {name!r}\n"}
        demo.index.publish("demo", "2.0", files, tag=f"py3-none-manylinux1_{platform}")
    shifted, stopped = demo.json("refresh --to demo==2.0 --quick", status=3)["patches"]
    assert (shifted["outcome"], stopped["conflicts"][0]["code"]) == ("shifted", "platform-differs")
    assert "--platform" in demo.refused("refresh --continue")
    demo.run("refresh --to demo==2.0 --quick --platform linux/arm64")
    assert "'arm'" in demo.vendored("demo/util.py")


def test_no_argument_is_ignored(fleet):
    fleet.index.publish("demo", "3.0", CLASHING)
    fleet.run("refresh img --to demo==3.0 --quick", status=3)
    assert "no image named nosuch" in fleet.refused("refresh nosuch --skip")
    for arguments in ("b --abort", "--skip --accept", "--continue --platform linux/amd64", "--abort --markdown", "b c"):
        fleet.refused(f"refresh {arguments}", status=2)
    fleet.run("refresh img --skip")
