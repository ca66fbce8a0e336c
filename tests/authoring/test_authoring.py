"""The quilt workflow."""

import shutil

import pytest

from support.project import CORE, DEMO, replacing, snapshot, unified, write


def test_from_init_to_two_patches_and_back_through_quilt(project):
    site = project.install(project.pin())
    project.run("new -s img first -m 'Add more\n\nTwo is too few.'")
    project.edit("x + 2", "x + 20")
    write(project.root / "vendor/img/demo/extra.py", "EXTRA = 1\n")
    assert project.run("refresh").out == "refreshed demo/first.patch (2 files)\n"
    project.run("new demo/second.patch")
    project.edit("x + 20", "x + 200")
    (project.root / "vendor/img/demo/util.py").unlink()
    project.run("refresh")
    assert project.read("patches/demo/first.patch").startswith("Subject: Add more\n\nTwo is too few.\n\ndiff --git")
    assert project.run("applied").out == "demo/first.patch\ndemo/second.patch\n"
    project.run("check")
    project.quilt(site, "push", "-a", "--fuzz=0")
    assert snapshot(site, without=(".pc",)) == snapshot(project.root / "vendor/img")
    project.quilt(site, "pop", "-a")
    project.run("pop -a")
    assert snapshot(site, without=(".pc",)) == snapshot(project.root / "vendor/img")


def test_push_and_pop(demo):
    demo.add("demo/three.patch", replacing("* 8", "* 80"))
    for command, top in [
        ("push", "one"),
        ("push 2", "three"),
        ("pop one", "one"),
        ("push patches/demo/two.patch", "two"),
        ("push -a", "three"),
        ("push -a", "three"),
        ("pop 2", "one"),
    ]:
        assert demo.run(command).out.endswith(f"now at demo/{top}.patch\n")
        assert demo.run("top").out == f"demo/{top}.patch\n"
    assert demo.run("unapplied").out == "demo/two.patch\ndemo/three.patch\n"
    assert demo.vendored() == CORE.replace("x + 2", "x + 20")
    assert "did you mean two.patch" in demo.refused("push tow.patch")
    assert "not applied" in demo.refused("pop three")
    assert "applied already" in demo.refused("push one")
    demo.run("pop")
    for command in ("pop", "top", "refresh"):
        assert "no patch is applied" in demo.refused(command)


@pytest.mark.parametrize("command", ["pop", "pop -a", "push", "apply", "revert", "delete"])
def test_unsaved_edits_are_never_discarded_unasked(demo, command):
    demo.run("push")
    demo.edit("* 8", "* 80")
    assert "demo/core.py" in demo.refused(command)
    demo.run("pop -f")
    assert demo.vendored() == CORE


def test_litter_is_ignored_and_an_unchanged_patch_is_not_rewritten(demo):
    demo.run("apply")
    for name in ("core.py.orig", "core.py.rej", "core.py~", ".core.py.swp", "__pycache__/core.cpython-312.pyc"):
        write(demo.root / "vendor/img/demo" / name, "litter")
    before = snapshot(demo.root / "patches")
    assert "unchanged" in demo.run("refresh").out
    assert snapshot(demo.root / "patches") == before


def test_an_edit_that_keeps_size_and_time_is_seen(demo):
    demo.run("apply")
    demo.run("refresh")
    path = demo.root / "vendor/img/demo/core.py"
    shutil.copy2(path, demo.root / "times")
    demo.edit("* 8", "* 9")
    shutil.copystat(demo.root / "times", path)
    assert demo.json("refresh")["files"] == ["demo/util.py", "demo/core.py"]


def test_new_keeps_edits_for_itself_and_goes_above_the_top(demo):
    demo.run("push")
    demo.edit("* 8", "* 80")
    demo.run("new between")
    assert demo.run("files").out == "demo/core.py\n"
    preview = demo.run("diff").out
    demo.run("refresh")
    assert demo.read("patches/demo/between.patch") == preview
    assert demo.read("series/img") == "demo/one.patch\ndemo/between.patch\ndemo/two.patch\n"
    assert demo.run("diff -z").out == ""
    assert "exists already" in demo.refused("new one")
    assert "leaves the tree" in demo.refused("new demo/../x")


def test_a_refresh_carries_later_patches_in_every_series(demo):
    once = CORE.replace("x + 2", "x + 20")
    write(demo.root / "series/other", "demo/one.patch\n")
    demo.add("demo/near.patch", replacing("y * 2", "y * 22", text=once), "other")
    demo.run("push -s img")
    demo.edit("x + 20", "x + 21")
    assert demo.json("refresh", cwd=demo.root / "vendor/img/demo")["carried"] == ["demo/near.patch"]
    demo.run("check")
    demo.run("apply other")
    assert demo.vendored(image="other") == CORE.replace("x + 2", "x + 21").replace("y * 2", "y * 22")


def test_a_refresh_that_strands_a_later_patch_needs_force(demo):
    demo.add("demo/more.patch", replacing("x + 20", "x + 200", text=CORE.replace("x + 2", "x + 20")))
    demo.run("push")
    demo.edit("x + 20", "x + 21")
    assert "demo/more.patch" in demo.refused("refresh")
    demo.run("refresh --force")
    assert "push -f" in demo.refused("push -a")
    assert "core.py.rej" in demo.run("push -a -f", status=1).err
    assert "+    y = x + 200" in demo.vendored("demo/core.py.rej")
    demo.edit("x + 21", "x + 210")
    demo.run("refresh")
    demo.run("check")
    demo.run("status")


def test_a_shared_patch_must_still_fit_its_other_series(demo):
    write(demo.root / "series/other", "")
    demo.add("demo/base.patch", replacing("* 8", "* 80"), "other")
    write(demo.root / "series/other", "demo/base.patch\ndemo/two.patch\n")
    demo.run("apply img")
    demo.edit("* 8", "* 88")
    assert "other would no longer apply" in demo.refused("refresh img")


def test_edits_to_another_pin_wait_for_a_patch_of_their_own(demo):
    demo.pin({"kern/a.py": "A = 1\n"}, "kern")
    demo.add("kern/a.patch", unified("kern/a.py", "A = 1\n", "A = 2\n"))
    demo.run("apply")
    demo.edit("* 8", "* 80")
    assert "series new demo/NAME" in demo.refused("refresh")
    demo.edit("2", "3", "kern/a.py")
    assert "demo/core.py" in demo.run("refresh").err
    assert demo.json("new eight")["patch"] == "demo/eight.patch"
    demo.run("refresh")
    demo.run("status")
    demo.run("check")


def test_a_patch_changed_beneath_the_edits_is_not_undone(demo):
    demo.run("apply")
    demo.edit("* 8", "* 80")
    write(demo.root / "patches/demo/one.patch", replacing("x + 2", "x + 22"))
    assert "beneath" in demo.refused("refresh")


def test_refresh_gives_an_ambiguous_hunk_more_context(project):
    text = "a\nb\nc\nd\ne\nf\ng\n"
    project.pin({"demo/twins.txt": f"first\n{text}second\n{text}"})
    project.add("demo/p.patch", "--- a/demo/twins.txt\n+++ b/demo/twins.txt\n@@ -4,3 +4,3 @@\n c\n-d\n+D\n e\n")
    assert "several places" in project.run("check").err
    project.run("apply")
    project.run("refresh")
    assert project.run("check").err == ""


@pytest.mark.parametrize(("name", "content", "said"), [("x.bin", b"\0\1", "binary"), ("link.py", None, "symlink")])
def test_what_a_patch_cannot_hold_is_refused(demo, name, content, said):
    demo.run("apply")
    path = demo.root / "vendor/img/demo" / name
    path.write_bytes(content) if content else path.symlink_to("core.py")
    assert said in demo.refused("refresh")


def test_header(demo):
    demo.run("apply")
    diff = demo.read("patches/demo/two.patch").removeprefix("Subject: Two\n\n")
    demo.run("header -r", stdin=b"Subject: Caf\xe9\n")
    demo.run("header -a", stdin=b"Forwarded: no")
    assert (demo.root / "patches/demo/two.patch").read_bytes() == b"Subject: Caf\xe9\nForwarded: no\n" + diff.encode()
    assert "GNU patch" in demo.refused("header -r one", stdin=diff.encode())
    demo.env["EDITOR"] = "sed -i s/One/Uno/"
    demo.run("header -e one")
    assert demo.run("header one").out == "Subject: Uno\n\n"
    demo.run("status")


def test_rename_and_delete(demo):
    write(demo.root / "series/other", "# about\ndemo/two.patch  # why\n")
    demo.run("apply img")
    demo.run("rename -s img limit")
    assert demo.read("series/other") == "# about\ndemo/limit.patch  # why\n"
    demo.run("status img")
    assert "not on top" in demo.refused("delete -s img one")
    demo.run("delete -s img -r")
    assert demo.vendored("demo/util.py") == DEMO["demo/util.py"]
    demo.run("delete -s other -n -r")
    assert list(snapshot(demo.root / "patches")) == ["demo/one.patch"]
    demo.run("check")


def test_add_and_edit(demo):
    demo.run("apply")
    demo.env["EDITOR"] = "sed -i s/util/tools/"
    demo.run("add demo/util.py")
    demo.run("edit util.py", cwd=demo.root / "vendor/img/demo")
    assert "+NAME = 'tools'" in demo.run("diff -z demo/util.py").out
    assert demo.run("diff -z demo/core.py").out == ""


@pytest.mark.parametrize(
    ("words", "offered"), [("apply i", "img"), ("push demo/t", "demo/two.patch"), ("pin remove d", "demo")]
)
def test_completion(demo, words, offered):
    count = len(words.split())
    demo.env |= {"_SERIES_COMPLETE": "complete_bash", "COMP_WORDS": f"series {words}", "COMP_CWORD": str(count)}
    assert demo.run("").out.split() == [offered]


def test_edits_can_be_saved_in_a_lower_patch(demo):
    once = CORE.replace("x + 2", "x + 20")
    demo.add("demo/near.patch", replacing("y * 2", "y * 22", text=once))
    demo.run("apply")
    demo.edit("x + 20", "x + 21")
    assert "-P PATCH" in demo.refused("pop one")
    assert demo.json("refresh -P one")["carried"] == ["demo/near.patch"]
    assert "+    y = x + 21" in demo.read("patches/demo/one.patch")
    demo.run("status")
    demo.edit("y * 22", "y * 23")
    assert "series refresh img -P demo/near.patch" in demo.refused("refresh -P one")
    demo.run("pop -f")
    assert "not applied" in demo.refused("refresh -P near")


def test_delete_everywhere(demo):
    write(demo.root / "series/other", "demo/one.patch\n")
    write(demo.root / "series/parking", "# about\n# demo/one.patch  # too slow\n")
    demo.run("apply img")
    demo.edit("* 8", "* 80")
    assert "unsaved edits" in demo.refused("delete --everywhere one")
    assert demo.json("delete --everywhere one -f")["images"] == ["img", "other", "parking"]
    assert [demo.read(f"series/{name}") for name in ("other", "parking")] == ["", "# about\n"]
    assert list(snapshot(demo.root / "patches")) == ["demo/two.patch"]
    assert demo.vendored() == CORE
    demo.run("status img")
    demo.run("check")


def test_a_parked_patch_follows_renames_and_keeps_its_file(demo):
    write(demo.root / "series/other", "#demo/two.patch breaks sm90\n")
    demo.run("rename -s img -P two limit")
    demo.run("delete -s img -r limit")
    assert demo.read("series/other") == "#demo/limit.patch breaks sm90\n"
    assert "demo/limit.patch" in snapshot(demo.root / "patches")


def test_pin_rename_keeps_comments_parked_lines_and_unsaved_edits(demo):
    write(demo.root / "series/other", "# demo/one.patch\n")
    write(demo.root / "vendor-pins.toml", demo.read("vendor-pins.toml").replace("[pins.demo]", "[pins.demo]  # ours"))
    demo.run("apply img")
    demo.edit("* 8", "* 80")
    assert "exists already" in demo.refused("pin rename demo demo")
    demo.run("pin rename demo demo-1.0")
    assert '[pins."demo-1.0"]  # ours' in demo.read("vendor-pins.toml")
    assert demo.read("series/other") == "# demo-1.0/one.patch\n"
    assert demo.json("refresh img")["patch"] == "demo-1.0/two.patch"
    assert [path.name for path in (demo.root / "patches").iterdir()] == ["demo-1.0"]
    demo.run("check")


def test_an_image_with_no_patch(demo):
    demo.run("apply")
    demo.run("delete -r")
    demo.run("delete -r")
    for command in ("apply", "status", "push -a", "pop -a", "applied", "unapplied", "files -a", "diff -z", "pin sync"):
        demo.run(command)
    for command in ("push", "top", "refresh"):
        assert "series new" in demo.refused(command)
    demo.run("new again")
    assert demo.vendored() == CORE


def test_refresh_merge_waits_at_the_later_patch(demo):
    demo.add("demo/more.patch", replacing("x + 20", "x + 200", text=CORE.replace("x + 2", "x + 20")))
    demo.run("push")
    demo.edit("x + 20", "x + 21")
    assert "--merge" in demo.refused("refresh")
    demo.run("refresh --merge", status=3)
    demo.run("refresh --abort")
    assert "+    y = x + 21" in demo.run("diff -z").out
    assert demo.json("refresh --merge", status=3)["merge"]["waiting"]["patch"] == "demo/more.patch"
    demo.run("resolve --take patch")
    demo.run("refresh --continue")
    assert "-    y = x + 21\n+    y = x + 200\n" in demo.read("patches/demo/more.patch")
    demo.run("check --quick")


def test_giving_up_a_merge_undoes_no_change_that_came_meanwhile(demo):
    demo.add("demo/more.patch", replacing("x + 20", "x + 200", text=CORE.replace("x + 2", "x + 20")))
    demo.run("push")
    demo.edit("x + 20", "x + 21")
    demo.run("refresh --merge", status=3)
    for patch in (demo.root / "patches/demo").iterdir():
        patch.write_text(patch.read_text().replace("x + 20", "x + 30"))
    demo.run("refresh --abort")
    assert demo.vendored() == CORE.replace("x + 2", "x + 30")
    assert "x + 21" in demo.read("vendor/.series/discarded/img/before-the-merge/demo/core.py")
