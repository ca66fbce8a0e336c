"""The life of a carried pull request: where it came from, the series that share it, and its new revisions."""

import pytest

from support.project import CORE, DEMO, replacing, snapshot, unified, write

FIRST = "Subject: Twenty\n\n" + replacing("x + 2", "x + 20")
SECOND = "Subject: Theirs\n\n" + unified(
    "demo/core.py", CORE, CORE.replace("    y = x + 2", "    x += 1\n    y = x + 2")
)
LIMIT = replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py")


@pytest.fixture
def carried(project):
    """The images `img` and `other` share demo/7.patch, which came from a URL."""
    project.pin()
    project.index.files["7.diff"] = FIRST.encode()
    project.run(f"import {project.index.origin}/pull/7.diff --into img --into other")
    return project


def later(project, old, new, image):
    project.run(
        f"import - --into {image} --name later",
        stdin=replacing(old, new, text=CORE.replace("x + 2", "x + 20")).encode(),
    )


def test_several_series_share_one_file_that_names_its_origin(carried):
    assert carried.read("series/img") == carried.read("series/other") == "demo/7.patch\n"
    assert carried.read("patches/demo/7.patch").startswith(
        f"Subject: Twenty\nOrigin: {carried.index.origin}/pull/7.diff\n"
    )


def test_an_origin_holds_no_secret_and_no_path_of_this_machine(project):
    project.pin()
    project.index.files["7.diff"] = FIRST.encode()
    project.run(f"import {project.index.origin}/pull/7.diff?token=secret --into img")
    write(project.root / "inbox/limit.diff", LIMIT)
    project.run("import", project.root / "inbox/limit.diff", "--into", "img")
    assert "secret" not in project.read("patches/demo/7.patch")
    assert project.read("patches/demo/limit.patch").startswith("Origin: inbox/limit.diff\n")
    assert "Origin" not in project.run("list img").out


def test_a_diff_that_one_of_several_series_cannot_take_goes_into_none(carried):
    later(carried, "y * 3", "3 * y", "other")
    diff = replacing("y * 3", "y * 30", text=CORE.replace("x + 2", "x + 20")).encode()
    assert "in other" in carried.refused("import - --into img --into other", stdin=diff)


def test_the_origin_is_fetched_again_and_later_patches_follow_in_every_series(carried):
    later(carried, "x + 3", "x + 30", "other")
    before = snapshot(carried.root)
    assert carried.json("import --replace 7")["patches"] == []
    assert snapshot(carried.root) == before
    carried.index.files["7.diff"] = SECOND.encode()
    result = carried.json("import --replace 7")
    assert (result["patches"], result["carried"]) == (["demo/7.patch"], ["demo/later.patch"])
    assert carried.read("patches/demo/7.patch").startswith("Subject: Twenty\nOrigin: http")
    carried.run("apply other")
    wanted = CORE.replace("    y = x + 2", "    x += 1\n    y = x + 2").replace("x + 3", "x + 30")
    assert carried.vendored(image="other") == wanted


def test_a_file_that_the_new_revision_leaves_alone_is_named(carried):
    carried.run("import - --replace 7", stdin=(FIRST + LIMIT).encode())
    assert "no longer changes demo/util.py" in carried.run("import --replace 7").err


def test_one_diff_for_two_pins_is_replaced_in_both(project):
    project.pin()
    project.pin({"kern/a.py": "A = 1\n"}, "kern")
    write(project.root / "pr.diff", FIRST + unified("kern/a.py", "A = 1\n", "A = 2\n"))
    project.run("import pr.diff --into img")
    write(project.root / "pr.diff", SECOND)
    assert "kern/pr.patch nothing to change" in project.refused("import --replace demo/pr")
    write(project.root / "pr.diff", SECOND + unified("kern/a.py", "A = 1\n", "A = 3\n"))
    assert project.json("import --replace demo/pr")["patches"] == ["demo/pr.patch", "kern/pr.patch"]


def test_what_cannot_be_replaced_is_refused(carried):
    carried.run("import - --into img --name limit", stdin=LIMIT.encode())
    assert "no `Origin:`" in carried.refused("import --replace limit")
    assert "did you mean" in carried.refused("import --replace demo/limt")
    assert "--name" in carried.refused("import --replace 7 --name x", status=2)
    upstream = replacing("x + 9", "x + 2", text=CORE.replace("x + 2", "x + 9")).encode()
    assert "delete --everywhere" in carried.refused("import - --replace 7", stdin=upstream)


def test_a_later_patch_that_conflicts_with_a_new_revision_can_wait(carried):
    later(carried, "x + 20", "x + 21", "other")
    revision = replacing("x + 2", "x + 22").encode()
    assert "--merge" in carried.refused("import - --replace 7", stdin=revision)
    carried.run("import - --replace 7 --merge", stdin=revision, status=3)
    carried.run("resolve --take patch")
    carried.run("refresh --continue")
    for image, text in (("img", "x + 22"), ("other", "x + 21")):
        carried.run(f"apply {image}")
        assert carried.vendored(image=image) == CORE.replace("x + 2", text)


@pytest.mark.parametrize("command", ["import ../old.diff", "capture --overlay ../overlay"])
def test_a_backport_that_conflicts_can_wait(project, command):
    older = CORE.replace("x + 2", "2 + x")
    project.index.publish("demo", "0.9", DEMO | {"demo/core.py": older})
    project.pin()
    write(project.root.parent / "old.diff", replacing("2 + x", "x + 20", text=older))
    write(project.root.parent / "overlay/demo/core.py", older.replace("2 + x", "x + 20"))
    command += " --into img --name fix --from demo==0.9"
    assert "--merge" in project.refused(command)
    assert project.json(f"{command} --merge", status=3)["patches"] == []
    assert "<<<<<<<" in project.vendored()
    project.run("resolve --take patch")
    project.run("refresh --continue")
    assert project.read("series/img") == "demo/fix.patch\n"
    project.run("apply")
    assert project.vendored() == CORE.replace("x + 2", "x + 20")
