"""What applies, what is refused, and the ways in which other tools give a wrong tree with status 0."""

import pytest

from patchseries.errors import SeriesError, describe
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.values import File
from patchseries.model.tree import MemoryTree, Patched
from support.project import CORE, DEMO, replacing, snapshot, unified, write

BLOCK = "a\nb\nc\nTWIN\nd\ne\nf\n"
NO_NEWLINE = "\\ No newline at end of file\n"


def names(path):
    return f"--- a/demo/{path}\n+++ b/demo/{path}\n"


def git(path, *fields, to=None):
    return "".join(f"{line}\n" for line in (f"diff --git a/demo/{path} b/demo/{to or path}", *fields))


def test_every_kind_of_change_gives_what_quilt_gives(project):
    files = {
        "crlf.txt": b"one\r\ntwo\r\n",
        "latin.txt": b"caf\xe9\nold\n",
        "feed.txt": b"a\x0cb\n\x0c\nc\rd\n",
        "tail.txt": b"one\ntwo",
        "gone.txt": b"bye\n",
        "empty.txt": b"",
        "old.txt": b"same\n",
        "run.sh": b"true\n",
        "with space.txt": b"x\n",
        "caf\u00e9.txt": b"x\n",
    }
    project.pin({f"demo/{name}": data for name, data in files.items()})
    quoted = '"%s/demo/caf\\303\\251.txt"'
    patches = [
        names("crlf.txt") + "@@ -1,2 +1,2 @@\n one\r\n-two\r\n+2\r\n",
        names("latin.txt") + "@@ -1,2 +1,2 @@\n caf\xe9\n-old\n+n\xe9w\n",
        names("feed.txt") + "@@ -1,3 +1,3 @@\n a\x0cb\n-\x0c\n+-\n c\rd\n",
        names("tail.txt") + f"@@ -1,2 +1,3 @@\n one\n-two\n{NO_NEWLINE}+two\n+three\n{NO_NEWLINE}",
        "--- a/demo/gone.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n",
        "--- /dev/null\n+++ b/demo/deep/new.txt\n@@ -0,0 +1 @@\n+hi\n",
        git("empty.txt", "deleted file mode 100644", "index e69de29..0000000"),
        git("blank.txt", "new file mode 100644"),
        git("old.txt", "rename from demo/old.txt", "rename to demo/renamed.txt", to="renamed.txt"),
        git("run.sh", "old mode 100644", "new mode 100755"),
        "--- a/demo/with space.txt\t\n+++ b/demo/with space.txt\t\n@@ -1 +1 @@\n-x\n+y\n",
        f"--- {quoted % 'a'}\n+++ {quoted % 'b'}\n@@ -1 +1 @@\n-x\n+y\n",
    ]
    for number, text in enumerate(patches):
        project.add(f"demo/{number}.patch", text.encode("latin-1"), sync=number == len(patches) - 1)
    project.run("apply")
    ours = snapshot(project.root / "vendor/img")
    project.quilt(unpacked := project.install(name="quilt"), "push", "-a", "--fuzz=0")
    assert ours == snapshot(unpacked, without=(".pc",))
    assert ours["demo/tail.txt"] == (b"one\ntwo\nthree", False)

    site = project.install()
    pristine = snapshot(site)
    project.run("apply --site", site)
    assert snapshot(site / "demo") == snapshot(project.root / "vendor/img/demo")
    project.run("revert --site", site)
    assert snapshot(site) == pristine
    assert not (site / "demo/deep").exists()


def test_a_hunk_off_its_line_applies_at_the_only_match(project):
    project.pin()
    project.add("demo/p.patch", replacing("x + 2", "x + 20").replace("@@ -4,7 +4,7", "@@ -30,7 +30,7"))
    project.run("apply")
    assert project.vendored() == CORE.replace("x + 2", "x + 20")


def test_twins_are_told_apart_by_the_stated_line_alone(project):
    project.pin({"demo/t.txt": f"top\n{BLOCK}middle\n{BLOCK}"})
    hunk = "@@ -{0},7 +{0},7 @@\n a\n b\n c\n-TWIN\n+ONE\n d\n e\n f\n"
    project.add("demo/p.patch", names("t.txt") + hunk.format(9))
    assert "several places: lines 2, 10" in project.refused("apply")
    write(project.root / "patches/demo/p.patch", names("t.txt") + hunk.format(10))
    project.run("apply")
    assert project.vendored("demo/t.txt").endswith("c\nONE\nd\ne\nf\n")
    assert "several places" in project.run("check").err


def test_an_insertion_is_neither_repeated_nor_reversed(project):
    project.pin()
    insertion = names("util.py") + "@@ -1,2 +1,3 @@\n LIMIT = 1\n NAME = 'util'\n+EXTRA = 1\n"
    project.add("demo/p.patch", insertion)
    site = project.install()
    for _ in range(2):
        project.run("apply")
        project.run("apply --site", site)
    assert project.vendored("demo/util.py").count("EXTRA") == (site / "demo/util.py").read_text().count("EXTRA") == 1
    project.add("demo/again.patch", insertion)
    assert "already stand" in project.refused("apply")


def test_every_failure_is_reported_and_the_first_file_is_left_alone(project):
    project.pin()
    wrong = CORE.replace("x + 1", "x + 100").replace("x + 8", "x + 800")
    failing = unified("demo/core.py", wrong, wrong.replace("00", "01"))
    project.add("demo/p.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py") + failing)
    for target in ((), ("--site", project.install())):
        message = project.refused("apply", *target)
        assert "error: demo/p.patch does not apply to demo/core.py" in message
        assert "  hunk 1 expects at line 2:  y = x + 100\n  the file has:              y = x + 1\n" in message
        assert "hunk 2 expects at line 37" in message


GOOD = replacing("x + 2", "x + 20")
CREATE = "--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n+x\n"
BAD = {
    "count too small": (names("util.py") + "@@ -2 +2,2 @@\n NAME = 'util'\n+A = 1\n+B = 2\n", "counts"),
    "count too large": (names("util.py") + "@@ -1,5 +1,5 @@\n-LIMIT = 1\n+LIMIT = 2\n", "counts"),
    "lost space": (names("util.py") + "@@ -1 +1 @@\n-LIMIT = 1\n+LIMIT = 2\nNAME = 'util'\n+X = 1\n", "outside any"),
    "empty hunk": (names("util.py") + "@@ -1 +1 @@\n-LIMIT = 1\n+LIMIT = 1\n", "changes nothing"),
    "undoes itself": (GOOD + replacing("x + 20", "x + 2", text=CORE.replace("x + 2", "x + 20")), "changes nothing"),
    "hunk twice": (GOOD + GOOD[GOOD.index("@@") :], "overlaps"),
    "cut short": (git("core.py") + names("core.py"), "cut short"),
    "binary": (git("x.bin", "new file mode 100644", "GIT binary patch", "literal 1"), "binary"),
    "binary notice": (GOOD + "Binary files a/demo/x and b/demo/x differ\n", "binary"),
    "symlink": (git("link", "new file mode 120000") + CREATE % "demo/link", "symlink"),
    "parent path": (CREATE % "../escape", "leaves the tree"),
    "absolute path": (CREATE.replace("b/%s", "/tmp/escape"), "leaves the tree"),
    "git folder": (CREATE % ".git/config", "leaves the tree"),
    "file over folder": (CREATE % "demo", "share a name"),
    "existing file": (CREATE % "demo/core.py", "exists already"),
    "partial deletion": ("--- a/demo/util.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-LIMIT = 1\n", "holds more"),
    "joined lines": (names("util.py") + f"@@ -1 +1 @@\n-LIMIT = 1\n+LIMIT = 2\n{NO_NEWLINE}", "join"),
    "quoted diff": ("".join(f"  {line}" for line in GOOD.splitlines(True)) + GOOD, "header holds"),
    "utf-16": (GOOD.encode("utf-16"), "UTF-16"),
}


@pytest.mark.parametrize(("text", "reason"), BAD.values(), ids=BAD)
def test_bad_patches_are_refused(project, text, reason):
    project.pin()
    project.add("demo/p.patch", text, sync=False)
    assert reason in project.refused("apply")


@pytest.mark.parametrize(
    ("text", "diff", "reason"),
    [
        ("new\na\nx\nx\n", names("t") + "@@ -1 +1 @@\n-a\n+A\n@@ -3 +3 @@\n-x\n+X\n", "several places"),
        ("a", names("t") + "@@ -1,0 +2 @@\n+b\n", "join two lines"),
        ("a\nb\n", names("t") + "@@ -1,0 +2 @@\n+x\n@@ -1,0 +3 @@\n+y\n", "overlaps"),
        ("new\na\n", names("t") + "@@ -1 +1,2 @@\n+new\n a\n", "already stand"),
        ("a\n", "--- a/demo/t\n+++ b/demo/t.new\n@@ -1 +1 @@\n-a\n+b\n", "names differ"),
    ],
)
def test_a_hunk_with_two_readings_is_refused(text, diff, reason):
    with pytest.raises(SeriesError) as refusal:
        Patched(MemoryTree({"demo/t": File(text.encode())})).apply(parse_patch("p", diff.encode()))
    assert reason in describe(refusal.value)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("demo/one.patch", "listed twice"),
        ("../outside.patch", "leaves the tree"),
        ("demo/three.patch -p0", "series import"),
        ("demo/onee.patch", "did you mean demo/one.patch"),
        ("dem/one.patch", "did you mean demo"),
    ],
)
def test_bad_series_lines_are_refused(demo, line, reason):
    write(demo.root / "series/img", f"{demo.read('series/img')}{line}\n")
    assert reason in demo.refused("apply")


@pytest.mark.parametrize(
    "resave",
    [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, lambda text: text.rstrip("\n")],
    ids=["crlf", "bom", "no final newline"],
)
def test_files_as_people_save_them(demo, resave):
    for path in ("vendor-pins.toml", "series/img", "patches/demo/two.patch"):
        write(demo.root / path, resave(demo.read(path)))
    write(demo.root / "patches/demo/one.patch", resave(GOOD))
    demo.run("check")
    demo.run("apply")
    assert demo.vendored() == CORE.replace("x + 2", "x + 20")
    assert demo.vendored("demo/util.py") == DEMO["demo/util.py"].replace("1", "2")


def test_text_from_files_cannot_drive_the_terminal(demo):
    write(demo.root / "patches/demo/one.patch", "Subject: [bold]\x1b[2Jx[/bold]\n\n" + GOOD)
    assert "[bold]\\x1b[2Jx[/bold]" in demo.run("list img").out
