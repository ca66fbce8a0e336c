"""A file that is not what it seems never counts as applied, and a stray file never enters a patch."""

import gzip
import os

import pytest

from patchseries.errors import SeriesError
from patchseries.model.patch.diff import diff_file
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.values import File
from support.project import replacing, snapshot, write

DIFF = replacing("* 8", "* 80").encode()
COLOURED = b"".join(b"\x1b[1m" + line + b"\x1b[m\n" for line in DIFF.splitlines())


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (COLOURED, "colour codes"),
        (b"Subject: Two parts\n\n" + DIFF + COLOURED, "colour codes"),
        (gzip.compress(DIFF, mtime=0), "compressed"),
        (DIFF.decode().encode("utf-16"), "UTF-16"),
        (DIFF.decode().encode("utf-16-le"), "UTF-16"),
        (b"version https://lfs.invalid/spec/v1\noid sha256:00\nsize 1\n", "LFS"),
        (b"<!DOCTYPE html>\n<p>Subject: x</p>\n", "web page"),
        (b"Subject: x\n\n5c5\n< a\n---\n> b\n", "diff -u"),
        (b"Subject: x\nContent-Transfer-Encoding: base64\n\nLS0tIGEK\n", "encoded mail"),
        (b"404: Not Found", "no readable diff"),
        (b"../other/one.patch", "no readable diff"),
        (b"<<<<<<< HEAD\n" + DIFF + b"=======\n>>>>>>> side\n", "line 1: git left conflict markers"),
    ],
)
def test_an_unreadable_patch_is_an_error(data, said):
    with pytest.raises(SeriesError) as refusal:
        parse_patch("demo/x.patch", data)
    assert said in " ".join([refusal.value.message, *refusal.value.hints])


@pytest.mark.parametrize("data", [b"", b"\n", b"Subject: Later\n\nNotes\n=======\n", b"Log: \x1b[31mred\n" + DIFF])
def test_a_header_alone_is_no_error(data):
    assert parse_patch("demo/x.patch", data).header == data.removesuffix(DIFF)


def test_free_text_can_describe_a_patch_that_has_no_diff_yet(demo):
    demo.run("new later")
    demo.run("header -r", stdin=b"For later\n")
    assert demo.run("header").out == "Subject: For later\n"


@pytest.mark.parametrize("path", ["series/img", "patches/demo/one.patch", "vendor-pins.toml"])
def test_conflict_markers_are_named_and_never_ship(demo, path):
    write(demo.root / path, f"<<<<<<< HEAD\n{demo.read(path)}=======\n>>>>>>> side\n")
    assert "git left conflict markers" in demo.refused("export --format pyz -o x.pyz")


def test_every_command_agrees_on_what_is_an_image(demo):
    for name in ("sm90.a", "_base", "img.bak", "README.md"):
        write(demo.root / "series" / name, "demo/one.patch\n")
    demo.run("rename -s _base -P one uno")
    assert demo.read("series/sm90.a") == "demo/uno.patch\n"
    assert list(demo.json("check")["images"]) == ["_base", "img", "sm90.a"]
    for command in ("apply img.bak", "new -s glm.bak x"):
        assert "cannot name an image" in demo.refused(command)


def test_symlinks_are_written_through_and_stay_links(demo):
    root, outside = demo.root, demo.root.parent / "pins.toml"
    (root / "vendor-pins.toml").rename(outside)
    links = {"vendor-pins.toml": outside, "patches/demo/alias.patch": "two.patch", "series/latest": "img"}
    for path, target in links.items():
        (root / path).symlink_to(target)
    write(root / "series/other", "demo/alias.patch\n")
    demo.run("apply other")
    write(root / "vendor/other/demo/__init__.py", "VERSION = 1\n")
    demo.run("refresh other")
    assert "VERSION" in demo.read("patches/demo/two.patch")
    assert "__init__.py" in outside.read_text()
    assert "is a symlink to it" in demo.refused("delete --everywhere two")
    demo.run("rename -s img -P two limit")
    demo.run("pin rename demo next")
    assert os.readlink(root / "patches/next/alias.patch") == "limit.patch"
    assert [(root / path).is_symlink() for path in ("vendor-pins.toml", "series/latest")] == [True, True]
    demo.run("check")


@pytest.mark.parametrize("vendor_rule", ["/vendor/", "vendor/**", "vendor/*"])
def test_stray_and_ignored_files_stay_out_of_a_patch(demo, vendor_rule):
    write(demo.root / ".gitignore", f"{vendor_rule}\r\n*.log\r\n!keep.log\r\ndemo/\r\nvendor/*/scratch/\r\nutil.py")
    demo.run("apply")
    strays = ["demo/._core.py", "demo/.ipynb_checkpoints/core.py", "run.log", "scratch/try.py"]
    for path in [*strays, "demo/keep.log", "demo/new.py"]:
        write(demo.root / "vendor/img" / path, f"# {path}\n")
    demo.edit("'util'", "'tools'", "demo/util.py")
    assert "run.log" in demo.refused("add run.log")
    assert "left out by git's ignore rules: run.log, scratch/try.py" in demo.run("refresh").err
    assert demo.run("files").out.split() == ["demo/keep.log", "demo/new.py", "demo/util.py"]


def test_an_ignored_file_is_neither_overwritten_nor_dropped_from_a_forced_patch(demo):
    write(demo.root / ".gitignore", "/vendor/\n*.log\n")
    demo.run("apply")
    creation = "--- /dev/null\n+++ b/demo/a.log\n@@ -0,0 +1 @@\n+theirs\n"
    demo.add("demo/three.patch", creation + replacing("x + 2", "x + 200"))
    write(demo.root / "vendor/img/demo/a.log", "mine\n")
    assert "would overwrite" in demo.refused("push -f")
    (demo.root / "vendor/img/demo/a.log").unlink()
    demo.run("push -f", status=1)
    demo.edit("x + 20", "x + 200")
    assert demo.json("refresh")["files"] == ["demo/a.log", "demo/core.py"]


def test_nothing_is_written_through_a_link_that_replaces_a_folder(demo):
    demo.run("apply")
    (demo.root / "vendor/img/demo").rename(demo.root / "mine")
    (demo.root / "vendor/img/demo").symlink_to(demo.root / "mine")
    assert "is a symlink" in demo.refused("apply --force")


@pytest.mark.parametrize("path", ["vendor/img/demo/weights.bin", "patches/demo/one.patch"])
def test_a_huge_file_is_refused_unread(demo, path):
    demo.run("apply")
    with (demo.root / path).open("ab") as file:
        file.truncate(1 << 40)
    assert "32 MiB" in demo.run("refresh", status=1).err
    (demo.root / path).unlink()


def test_edits_among_equal_lines_stay_where_they_were_made():
    new = b"".join(b"1\n" if number % 100 == 50 else b"0\n" for number in range(2000))
    (hunk,) = diff_file("t", File(b"0\n" * 2000), "t", File(new)).hunks
    assert hunk.edits(hunk.start) == [(number, number + 1, (b"1\n",)) for number in range(50, 2000, 100)]


def test_new_folders_in_a_site_get_their_parents_mode(demo):
    demo.add("demo/new.patch", "--- /dev/null\n+++ b/demo/a/b/c.py\n@@ -0,0 +1 @@\n+C = 1\n")
    site = demo.install()
    (site / "demo").chmod(0o771)
    demo.run("apply --site", site)
    assert [(site / path).stat().st_mode & 0o777 for path in ("demo/a", "demo/a/b")] == [0o771, 0o771]
    assert "demo/a/b/c.py" in snapshot(site)


def test_edits_may_undo_all_of_a_patch_whose_header_is_free_text(demo):
    demo.add("demo/three.patch", "Eighty\n\n" + DIFF.decode())
    demo.run("apply")
    demo.edit("* 80", "* 8")
    assert "has no diff" in demo.run("refresh").err
    assert demo.read("patches/demo/three.patch") == "Subject: Eighty\n\n"


def test_a_series_that_is_a_broken_symlink_is_not_passed_over(demo):
    (demo.root / "series/gone").symlink_to("nowhere")
    assert "series/gone is a symlink to nothing" in demo.refused("export --all --format diff -o out")


def test_a_compiled_file_is_not_left_out_in_silence(demo):
    demo.run("apply")
    for folder in ("vendor/img", "overlay"):
        for name in ("_C.so", "new.py", "new.pyc"):
            write(demo.root / folder / "demo" / name, "A = 1\n")
    script = "capture --into script --name x -- cp -r overlay/demo {site}"
    for command in ("refresh", "capture --into whole --overlay overlay", script):
        assert "copy them into the image: demo/_C.so\n" in demo.run(command).err
