"""Diffs that real programs make of random changes must import as exactly those changes."""

import base64
import os
import quopri
import random
from textwrap import indent

import pytest

from patchseries.errors import SeriesError
from patchseries.importing.foreign.adopt import Foreign, adopt, is_contained
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import File, Patch
from patchseries.model.tree import MemoryTree, Patched
from support.project import snapshot, tool, unified, write

SEEDS = int(os.environ.get("IMPORT_SEEDS", "2"))
MODULES = ("core.py", "sub/core.py", "sub/util.py", "with space.py", "benchmarks/serve.py", "données.py")
TREE = {f"demo/{name}": "".join(f"v{n} = '{name}'\n" for n in range(24)) for name in MODULES} | {
    "demo/__init__.py": "",
    "demo/sub/__init__.py": "",
}
GIT = "git init -q g; cp -a old/. g; cd g; git add -A; git commit -qm base; rm -r demo; cp -a ../new/. .; git add -A"
COMMANDS = {
    "two trees": "diff -ruN old new",
    "two packages": "diff -ruN old/demo new/demo",
    "renamed packages": "mv old/demo orig; mv new/demo patched; TZ=Asia/Kolkata diff -ruN orig patched",
    "a copy beside it": "cd new; mv ../old/demo demo.orig; TZ=EST5 diff -Naur demo.orig demo",
    "a changed copy beside it": "cd old; mv ../new/demo demo.new; diff -Naur demo demo.new",
    "checkouts named alike": "mv old demo.orig; mv new demo; diff -ruN demo.orig demo",
    "from inside": "cd old/demo; diff -ruN . ../../new/demo",
    "from beside": "mkdir x; cd x; diff -ruN ../old ../new",
    "absolute": 'diff -ruN "$PWD/old" "$PWD/new"',
    "git without an index": "git diff --no-index -M old new",
    "git without prefixes": f"{GIT}; git diff --cached --no-prefix -M",
    "git with other prefixes": f"{GIT}; git diff --cached --src-prefix=before/ --dst-prefix=after/",
    "git in python/": f"{GIT}; git diff --cached --src-prefix=a/python/ --dst-prefix=b/python/ --no-renames",
    "git inside the package": f"{GIT}; git diff --cached --relative=demo/",
    "git with copies and breaks": f"{GIT}; git diff --cached -B -C --find-copies-harder",
    "git without old lines": f"{GIT}; git diff --cached -D",
    "git without context": f"{GIT}; git diff --cached -U0",
    "a mail": f"{GIT}; git commit -qm Change; git format-patch -1 --stdout --base=HEAD~ --signature='+1 555 0100'",
    "an attachment": f"{GIT}; git commit -qm Change; git format-patch -1 --stdout --attach",
    "quilt": "mv old work; cd work; quilt new p >&2; (find demo -type f; cd ../new; find demo -type f) | sort -u"
    " | xargs -d'\\n' quilt add >&2; rm -r demo; cp -a ../new/demo .; quilt --quiltrc - diff",
}
ONE_WAY = ("git with copies and breaks", "git without old lines")


def trees(files=TREE):
    return {"demo": Patched(MemoryTree({path: File(text.encode()) for path, text in files.items()}))}


def imported(diff, files=TREE, **options):
    """The files after the diff is imported, stored, read again and applied."""
    start = trees(files)
    adopted = adopt(Foreign("in", diff if isinstance(diff, bytes) else diff.encode(), **options), start)
    tree = start["demo"].apply(parse_patch("p", render_patch(Patch("p", adopted.header, adopted.diffs["demo"]))))
    return {path: tree.get(path).data.decode() for path in tree.entries}


def refusal(diff, files=TREE, **options):
    with pytest.raises(SeriesError) as caught:
        imported(diff, files, **options)
    return "\n".join(text for part in caught.value.parts() for text in (part.message, *part.details, *part.hints))


def changed_at_random(rng):
    files, names = dict(TREE), [f"demo/{name}" for name in rng.sample(MODULES, len(MODULES))]
    for path in names[:2]:
        lines = files[path].splitlines(keepends=True)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randint(0, 2)] = [rng.choice(["- \n", "++ x\n", "\n", "@@\n"]), f"new{at} = 1\n"]
        files[path] = "".join(lines).removesuffix(rng.choice(["", "", "\n"]))
    files["demo/" + rng.choice(["extra.py", "sub/extra.py", "fresh/deep/new.py", "tests/test_new.py"])] = "NEW = 1\n"
    kind = rng.choice(["delete", "rename", "swap", "copy"])
    if kind == "swap":
        files[names[2]], files[names[3]] = files[names[3]], files[names[2]]
    elif kind == "copy":
        files["demo/sub/copy.py"] = TREE[names[0]] + "COPY = 1\n"
    elif (text := files.pop(names[2])) and kind == "rename":
        files["demo/sub/moved.py"] = text + "MOVED = 1\n"
    return files


@pytest.mark.parametrize("form", COMMANDS)
def test_what_diff_git_and_quilt_write(tmp_path, form):
    for seed in range(SEEDS):
        wanted = changed_at_random(random.Random(f"{form} {seed}"))
        folder = tmp_path / str(seed)
        for side, files in (("old", TREE), ("new", wanted)):
            for path, text in files.items():
                write(folder / side / path, text)
        if form == "quilt":
            tool("quilt", "--version")
        diff = tool("bash", "-c", f"{COMMANDS[form]}; true", cwd=folder)
        assert imported(diff) == wanted, diff
        if form not in ONE_WAY:
            assert imported(diff, wanted, reverse=True) == TREE, diff


CORE = TREE["demo/core.py"]
EDITED = CORE.replace("v5 =", "five =")
FIX = unified("demo/core.py", CORE, EDITED)
HUNK = FIX[FIX.index("@@") :]
CREATE = "@@ -0,0 +1 @@\n+NEW = 1\n"
EPOCH = "1970-01-01 00:00:00.000000000 +0000"
GIT_LINE = "diff --git a/demo/core.py b/demo/core.py\n"
TWINS = "".join(f"def f{n}():\n    a()\n    b()\n    c()\n    pass\n" for n in range(3))
AS_GNU_PATCH = {
    "new on the new side": f"--- a/demo/core.py\n+++ b/demo/core.py.new\n{HUNK}",
    "orig on the new side": f"--- a/demo/core.py\n+++ b/demo/core.py.orig\n{HUNK}",
    "new on the old side": f"--- a/demo/core.py.new\n+++ b/demo/core.py\n{HUNK}",
    "another name on one side": f"--- a/demo/core.py\n+++ b/demo/core_fixed.py\n{HUNK}",
    "a new file and its .new": f"--- a/demo/x.py\t{EPOCH}\n+++ b/demo/x.py.new\n{CREATE}",
    "a spaced date": f"--- a/demo/x.py Thu Jan  1 00:00:00 1970\n+++ b/demo/x.py Sat Mar 7 10:00\n{CREATE}",
    "a zone with colon": f"--- a/demo/x.py 1970-01-01 01:00:00 +01:00\n+++ b/demo/x.py 2026-01-01 10:00\n{CREATE}",
    "the epoch on the old side": f"--- a/demo/core.py\t{EPOCH}\n+++ b/demo/core.py\n{HUNK}",
    "the epoch on the new side": f"--- a/demo/core.py\n+++ b/demo/core.py\t{EPOCH}\n{HUNK}",
    "the epoch on an empty file": f"--- a/demo/__init__.py\t{EPOCH}\n+++ b/demo/__init__.py\n{CREATE}",
    "the epoch and no context": f"--- a/demo/core.py\t{EPOCH}\n+++ b/demo/core.py\n@@ -1,0 +2 @@\n+NEW = 1\n",
    "a date in another order": f"--- /dev/null\n+++ b/demo/x.py 31.12.2026 10:00\n{CREATE}",
    "a dated /dev/null": f"--- a/demo/core.py\n+++ /dev/null 2026-12-31\n@@ -1,24 +0,0 @@\n{indent(CORE, '-')}",
    "LF, then CRLF": FIX + f"--- /dev/null\n+++ b/demo/x.py\n{CREATE}".replace("\n", "\r\n"),
    "CRLF, then a CRLF file": FIX.replace("\n", "\r\n") + f"--- /dev/null\n+++ b/demo/x.bat\n{CREATE[:-1]}\r\n",
    "doubled slashes": f"--- a//demo//core.py\n+++ b/./demo/core.py\n{HUNK}",
    "a repeated git line": f"{GIT_LINE}{GIT_LINE}{FIX}",
    "a footer with a list": f"{FIX}-- \n- Somebody\n+1 555 0100\n",
    "a footer under a long rule": f"{FIX}\n{'-' * 40}\nTo unsubscribe, write to the list.\n",
    "an indented footer": f"{FIX}\n  Sent from a phone\n",
    "a word after the name": f"--- a/demo/core.py original\n+++ b/demo/core.py modified\n{HUNK}",
    "a comment between files": f"{FIX}Now the other one.\n--- /dev/null\n+++ b/demo/x.py\n{CREATE}",
    "a .pth and its module": f"--- /dev/null\n+++ b/boot.pth\n{CREATE}--- /dev/null\n+++ b/_boot.py\n{CREATE}",
    "sitecustomize": f"{FIX}--- /dev/null\n+++ b/sitecustomize.py\n{CREATE}",
    "a change that looks like names": "--- a/demo/twins.py\n+++ b/demo/twins.py\n@@ -16 +16 @@\n--- x\n+++ y\n"
    "@@ -17 +17 @@\n-end\n+END\n",
    "equal hunks, all off their lines": "--- a/demo/twins.py\n+++ b/demo/twins.py\n"
    + "".join(f"@@ -{5 * n + 3},3 +{5 * n + 3},3 @@\n     a()\n-    b()\n+    b({n})\n     c()\n" for n in range(3)),
}


@pytest.mark.parametrize("form", AS_GNU_PATCH)
def test_hand_made_diffs_give_what_gnu_patch_gives(tmp_path, form):
    files = TREE | {"demo/twins.py": TWINS + "-- x\nend\n"}
    for path, text in files.items():
        write(tmp_path / path, text)
    tool("patch", "-p1", "-F0", "-f", "--no-backup-if-mismatch", cwd=tmp_path, stdin=AS_GNU_PATCH[form].encode())
    assert imported(AS_GNU_PATCH[form], files) == {
        path: data.decode() for path, (data, _) in snapshot(tmp_path).items()
    }


@pytest.mark.parametrize(
    ("encoding", "encode"), [("quoted-printable", quopri.encodestring), ("base64", base64.encodebytes)]
)
def test_an_encoded_mail(encoding, encode):
    mail = f"Subject: Add\nContent-Transfer-Encoding: {encoding}\n\n".encode()
    assert imported(mail + encode(f"--- /dev/null\n+++ b/demo/x.py\n{CREATE}".encode()))["demo/x.py"] == "NEW = 1\n"


def creating(path):
    return f"--- /dev/null\n+++ b/{path}\n{CREATE}"


def without_context(path, blob, hunk):
    return f"diff --git a/{path} b/{path}\nindex {blob}..89abcde 100644\n--- a/{path}\n+++ b/{path}\n{hunk}"


def renaming(old, new):
    return f"diff --git a/{old} b/{new}\nsimilarity index 100%\nrename from {old}\nrename to {new}\n"


@pytest.mark.parametrize(
    ("diff", "said"),
    [
        (creating("patched/demo/new.py"), "nothing says where"),
        (creating("sub/demo/new.py"), "nothing says where"),
        (creating("patched/demo/benchmarks/new.py"), "nothing says where"),
        (creating("sub/demo/fresh/new.py"), "nothing says where"),
        (FIX + creating("patched/demo/tests/new.py"), "no pinned package"),
        (creating("demo/new.py").replace("+NEW", "+\tNEW"), "diff -T"),
        ("--- a/demo/core.py\n+++ b/demo/core.py\n@@ -2,0 +3,2 @@\n+\tx\n+\n", "diff -T"),
        (FIX + creating("patched/demo/benchmarks/new.py"), "no pinned package"),
        (FIX + unified("patched/demo/benchmarks/gone.py", "a\n", "b\n"), "no pinned package"),
        ("--- a/demo/core.py\n+++ b/demo/core.py\n@@ -2,0 +3 @@\n+x\n@@ -9 +10 @@\n-v9 = 'core.py'\n+y\n", "are off"),
        (without_context("demo/__init__.py", "1234567", CREATE), "made for other content"),
        (creating("demo/demo/new.py"), "could be any of 2"),
        (FIX.replace("/demo/", "/") + creating("demo/new.py"), "could be any of 2"),
        (FIX + creating("sub/new.py"), "no pinned package"),
        (FIX + unified("sub/util.py", TREE["demo/sub/util.py"], "gone\n"), "no pinned package"),
        (FIX + creating("setup.py"), "no pinned package"),
        (FIX.replace("/demo/", "/demo/demo/") + creating("demo/tools/x.py"), "no pinned package"),
        (FIX.replace("core.py\n", "core.py.orig\n"), "does not have"),
        (f"--- a/demo/core.py.orig\n+++ /dev/null\n@@ -1,24 +0,0 @@\n{indent(CORE, '-')}", "does not have"),
        (f"--- a/demo/core.py\n+++ b/demo/core.py\n@@ -0,0 +1,24 @@\n{indent(EDITED, '+')}", "exists already"),
        (f"{GIT_LINE}index 1234567..89abcde\n{FIX.replace(',7 ', ',12 ')}", "cut short"),
        (f"{FIX}diff --git a/demo/n.py b/demo/n.py\nnew file mode 100644\nindex 0000000..1234567\n", "cut short"),
        (renaming("demo/core.py", "demo/n.py") + "index 1234567..89abcde 100644\n", "cut short"),
        (creating("demo/n.py")[:-1] + GIT_LINE + FIX, "middle of this line"),
        (FIX + indent(creating("demo/n.py"), "\x1b[1m"), "colour codes"),
        (indent(FIX, "\x1b[1m"), "colour codes"),
        (f"{FIX}>>>>>>> theirs\n", "conflict markers"),
        (FIX + "Only in demo/sub: a helper.py\n", "diff -ruN"),
        (FIX + "Only in b/demo: helper.py\n", "diff -ruN"),
        ("Only in b/demo: a helper.py\n" + FIX, "diff -ruN"),
        ("Nur in b/demo: helper.py.\n" + FIX, "demo/helper.py: the diff names"),
        ("只在 b/demo 存在\uff1ahelper.py\n" + FIX, "demo/helper.py: the diff names"),
        (FIX + "Binary files /dev/null and b/assets/table.bin differ\n", "no pinned package"),
        (FIX + "Only in b/csrc: kernel.cu\n", "compiled source"),
        (FIX + "Common subdirectories: a/demo/sub and b/demo/sub\n", "diff -ruN"),
        (FIX + "Binary files a/demo/logo.png and b/demo/logo.png differ\n", "binary"),
        (FIX + "diff a/demo/sub/util.py b/demo/sub/util.py\n1c1\n< v0\n---\n> v\n", "default format"),
        (FIX.replace("@@ -3,7 +3,7 @@", "@@@ -3,7 -3,7 +3,7 @@@"), "merge"),
        (f"{GIT_LINE}deleted file mode 100644\nindex 1234567..0000000\n", "not what the diff expects"),
        (renaming("demo/core.py", "demo/sub/util.py"), "exists already"),
        (FIX + renaming("tests/helper.py", "demo/helper.py"), "does not have"),
        (FIX + unified("demo/benchmarks/lib/gone.py", "a\n", "b\n"), "does not have"),
        (without_context("demo/gone.py", "1234567", CREATE), "does not have"),
        (without_context("demo/core.py", "e69de29", CREATE), "made for other content"),
        (without_context("demo/core.py", "1234567", "@@ -5,0 +6 @@\n+x\n"), "made for other content"),
        (unified("benchmarks/serve.py", "stale\n", "new\n"), "does not apply to demo/benchmarks/serve.py"),
        (FIX.replace("v4 ", "w4 ") + unified("demo/sub/util.py", "x\n", "y\n") + creating("../x.py"), "sub/util.py"),
    ],
)
def test_what_is_in_doubt_is_refused(diff, said):
    assert said in refusal(diff)


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("Only in b/demo: __pycache__\n", "__pycache__"),
        ("Only in b: build\n", "build"),
        (creating("tests/demo/sub/new.py"), "tests/demo/sub/new.py"),
        ("Subject: Next\n\n 2 files changed, 2 insertions(+)\n", "cut short"),
        ("Binary files a/demo/__pycache__/x.pyc and b/demo/__pycache__/x.pyc differ\n", "x.pyc"),
        (unified("benchmarks/serve.py", TREE["demo/benchmarks/serve.py"], "ours\n"), "benchmarks/serve.py"),
        (
            "diff --git a/docs/a.png b/docs/a.png\nnew file mode 100644\nindex 0000000..1234567\nGIT binary patch\n"
            "literal 2\nJcmYdfNMQf~00Ii\n\nliteral 0\nHcmV?d00001\n\n",
            "docs/a.png",
        ),
        ("diff --git a/docs/l b/docs/l\nnew file mode 120000\n--- /dev/null\n+++ b/docs/l\n" + CREATE, "docs/l"),
    ],
)
def test_what_is_left_out_is_named(extra, said):
    assert imported(FIX + extra) == TREE | {"demo/core.py": EDITED}
    assert said in " ".join(adopt(Foreign("in", (FIX + extra).encode()), trees()).notes)


@pytest.mark.parametrize("checkout", ["demo", "python/demo"])
def test_a_checkout_with_the_name_of_its_package_is_not_the_package(checkout):
    test, module = creating(f"{checkout}/tests/test_new.py"), creating(f"{checkout}/demo/sub/new.py")
    assert imported(FIX.replace("/demo/", f"/{checkout}/demo/") + test) == TREE | {"demo/core.py": EDITED}
    assert imported(test + module) == TREE | {"demo/sub/new.py": "NEW = 1\n"}


@pytest.mark.parametrize("prose", ["Add a flag: quick", "Subject: new/demo: typo", "Only in some cases: see below"])
def test_prose_is_not_taken_for_a_file_that_diff_left_out(prose):
    diff = f"{prose}\n--- old/demo/core.py\n+++ new/demo/core.py\n{HUNK}"
    adopted = adopt(Foreign("in", diff.encode()), trees())
    assert (adopted.header, adopted.notes) == (f"{prose}\n\n".encode(), [])


@pytest.mark.parametrize("prose", ["Add new flag: quick", "Tested with demo: 1.0", "Fix i/o hang: retry"])
def test_a_description_may_name_a_side_folder(prose):
    diff = f"{prose}\n\n--- old/demo/core.py\n+++ new/demo/core.py\n{HUNK}"
    diff += f"--- demo.orig/x.py\t{EPOCH}\n+++ demo/x.py\n{CREATE}"
    adopted = adopt(Foreign("in", diff.encode()), trees())
    assert (adopted.header, adopted.notes) == (f"{prose}\n\n".encode(), [])


def test_tabs_are_kept_where_git_or_the_file_shows_that_they_are_meant():
    from_git = without_context("demo/new.inc", "0000000", "@@ -0,0 +1 @@\n+\tb\n")
    assert imported(from_git)["demo/new.inc"] == "\tb\n"
    insertion = unified("demo/a.inc", "\ta\n", "\ta\n\tb\n", 0)
    assert imported(insertion, TREE | {"demo/a.inc": "\ta\n"})["demo/a.inc"] == "\ta\n\tb\n"


def test_changes_of_mode_that_may_be_out_of_order_are_refused():
    def commit(old, new):
        return f"commit {'a' * 40}\n\n{GIT_LINE}old mode 100{old}\nnew mode 100{new}\n\n"

    first, second = commit(644, 755), commit(755, 644)
    assert "--reverse" in refusal(second + first + FIX)
    for diff in (first + second + FIX, second + FIX):
        assert adopt(Foreign("in", diff.encode()), trees()).diffs["demo"][0].executable is None


def test_a_copy_leaves_its_source():
    diff = renaming("demo/core.py", "demo/copy.py").replace("rename", "copy")
    assert imported(diff) == TREE | {"demo/copy.py": CORE}


@pytest.mark.parametrize(("side", "path"), [("work", "demo/core.py"), ("sub", "demo/sub/core.py")])
def test_a_folder_beside_its_backup_is_part_of_the_path_only_if_the_package_has_it(side, path):
    diff = f"--- {side}.orig/core.py\n+++ {side}/core.py\n{HUNK}"
    files = TREE | {path: CORE}
    assert imported(diff, files) == files | {path: EDITED}


def test_joined_diffs_may_each_have_a_byte_order_mark():
    assert "demo/n.py" in imported(f"\ufeff{FIX}\ufeff{renaming('demo/sub/util.py', 'demo/n.py')}")


def test_data_that_the_wheel_moves_has_a_root_of_its_own():
    files = TREE | {"demo/data/csrc/kernel.cu": CORE}
    kernel = unified("csrc/kernel.cu", CORE, EDITED)
    changed = {"demo/core.py": EDITED, "demo/data/csrc/kernel.cu": EDITED, "demo/data/csrc/new.cu": "NEW = 1\n"}
    assert imported(FIX + kernel + creating("csrc/new.cu"), files) == files | changed
    assert "scripts/ci.sh" in refusal(kernel + creating("scripts/ci.sh"), files)


def test_fuzz_needs_one_place_and_says_where_it_is():
    stale = FIX.replace("v2 =", "two =").replace("v7 =", "seven =")
    assert "nowhere with fuzz 1" in refusal(stale, fuzz=1)
    assert imported(stale, fuzz=2)["demo/core.py"] == EDITED
    assert "landed at line 6 with fuzz 2" in adopt(Foreign("in", stale.encode(), fuzz=2), trees()).notes[0]
    twice = "--- a/demo/t.py\n+++ b/demo/t.py\n@@ -1,4 +1,4 @@\n def gone():\n     a()\n-    b()\n+    B()\n     c()\n"
    assert "several places" in refusal(twice, {"demo/t.py": TWINS}, fuzz=2)
    assert "does not apply" in refusal(FIX.replace("-v5", "-w5"), fuzz=9)


def test_a_hunk_that_only_its_number_places_is_named():
    diff = unified("demo/core.py", CORE, CORE.replace("v5", "x\nv5"), context=0)
    assert "has no context" in adopt(Foreign("in", diff.encode()), trees()).notes[0]


@pytest.mark.parametrize(
    ("hunk", "is_done"),
    [
        ("@@ -6 +5,0 @@\n-stale\n", False),
        ("@@ -19,0 +20 @@\n+v2 = 'core.py'\n", False),
        ("@@ -20 +20 @@\n-stale\n+v2 = 'core.py'\n", False),
        ("@@ -2,0 +3 @@\n+v2 = 'core.py'\n", True),
        ("@@ -19 +19,2 @@\n v1 = 'core.py'\n+v2 = 'core.py'\n", True),
    ],
)
def test_a_hunk_without_context_is_done_only_if_its_lines_stand_at_its_place(hunk, is_done):
    diff = f"--- a/demo/core.py\n+++ b/demo/core.py\n{hunk}"
    assert is_contained(Foreign("in", diff.encode()), trees()) == is_done


def test_reversing_a_cut_at_the_top_of_a_missing_file_creates_nothing():
    diff = without_context("demo/gone.py", "1234567", "@@ -1 +0,0 @@\n-first\n")
    assert "does not have" in refusal(diff, reverse=True)


@pytest.mark.parametrize(
    ("text", "hunks", "fuzz", "said"),
    [
        ("a\nB\nc\n-\na\nb\nc\n", "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n", 0, "has its new text elsewhere"),
        ("y\nx\nx\n", "@@ -10 +10 @@\n-x\n+1\n@@ -20 +20 @@\n-y\n+2\n@@ -30 +30 @@\n-x\n+3\n", 0, "several places"),
        ("c\n\nd\n", "@@ -1,3 +1,4 @@\n a\n \n+new\n b\n", 1, "nowhere with fuzz 1"),
        ("a\nnew\nlog\nb\nc\nd\n", "@@ -1,4 +1,5 @@\n a\n b\n+new\n c\n d\n", 1, "already stand near"),
    ],
)
def test_weak_evidence_places_no_hunk(text, hunks, fuzz, said):
    assert said in refusal(f"--- a/demo/t.py\n+++ b/demo/t.py\n{hunks}", {"demo/t.py": text}, fuzz=fuzz)


def test_only_the_epoch_itself_marks_a_file_as_absent():
    emptying = "--- a/demo/core.py\n+++ b/demo/core.py\t1970-01-01 01:00:00 %s\n@@ -1,24 +0,0 @@\n" + indent(CORE, "-")
    assert "demo/core.py" not in imported(emptying % "+0100")
    assert imported(emptying % "+0000")["demo/core.py"] == ""


def epoch_diff(folder, command):
    """The diff that empties demo/core.py, between two trees whose files all have the epoch's date."""
    write(folder / "old/demo/core.py", CORE)
    write(folder / "new/demo/core.py", "")
    return tool("bash", "-c", f"touch -d @0 */demo/core.py; {command}; true", cwd=folder)


def test_a_file_dated_to_the_epoch_is_emptied_if_diff_was_not_asked_for_absent_files(tmp_path):
    assert imported(epoch_diff(tmp_path, "diff -ru old new")) == TREE | {"demo/core.py": ""}
    assert imported(epoch_diff(tmp_path, "diff -ru new old"), reverse=True) == TREE | {"demo/core.py": ""}


@pytest.mark.parametrize("command", ["diff -ruN {} {}", "diff -ur --new-file {} {}", "diff -u {{{},{}}}/demo/core.py"])
def test_two_epoch_dates_do_not_choose_between_deleting_and_emptying(tmp_path, command):
    assert "deletes demo/core.py or empties it" in refusal(epoch_diff(tmp_path, command.format("old", "new")))
    filling = epoch_diff(tmp_path, command.format("new", "old"))
    assert "deletes demo/core.py or empties it" in refusal(filling, reverse=True)
    assert imported(filling, TREE | {"demo/core.py": ""}) == TREE


BODY = "    z = 0\n    a = 1\n    size = 64\n    b = 2\n"
RESIZE = "     a = 1\n-    size = 64\n+    size = 128\n     b = 2\n"


@pytest.mark.parametrize(
    ("path", "opening"), [("demo/t.py", "def {}(x):"), ("demo/t.py", "class {}:"), ("demo/t.cu", "void {}(int x) {{")]
)
def test_a_hunk_goes_only_into_the_definition_that_it_names(path, opening):
    prefill, decode = (f"{opening.format(name)}\n{BODY}" for name in ("prefill", "decode"))

    def diff(ranges, is_named=True):
        heading = opening.format("decode") if is_named else ""
        return f"--- a/{path}\n+++ b/{path}\n@@ {ranges} @@ {heading}\n{RESIZE}"

    resized = decode.replace("64", "128")
    assert imported(diff("-8,3 +8,3"), {path: prefill + decode})[path] == prefill + resized
    assert imported(diff("-8,3 +8,3"), {path: decode.replace("x)", "x, y)")})[path] == resized.replace("x)", "x, y)")
    assert (
        imported(diff("-3,3 +3,3", is_named=False), {path: prefill + decode})[path]
        == prefill.replace("64", "128") + decode
    )
    for text in (prefill + decode, prefill + decode.replace("64", "32"), prefill):
        assert "which it names" in refusal(diff("-3,3 +3,3"), {path: text})
    assert "which it names" in refusal(diff("-8,3 +8,3"), {path: decode + prefill})
    assert "which it names" in refusal(diff("-3,9 +3,9"), {path: prefill})
    assert "which it names" in refusal(diff("-3,3 +3,3"), {path: prefill.replace("a = 1", "a = 5")}, fuzz=1)
    assert "which it names" in refusal(diff("-3,3 +3,3"), {path: prefill.replace("64", "128") + decode}, reverse=True)


def test_a_heading_says_nothing_of_a_definition_that_the_hunk_shows():
    diff = "--- a/demo/t.py\n+++ b/demo/t.py\n@@ -2,3 +2,3 @@ def gone():\n \n def kept():\n-    a = 1\n+    a = 2\n"
    text = "def other():\n    pass\n\ndef kept():\n    a = 1\n"
    assert imported(diff, {"demo/t.py": text})["demo/t.py"] == text.replace("1", "2")


def test_a_deletion_without_its_lines_cannot_be_reversed():
    diff = "diff --git a/demo/gone.py b/demo/gone.py\ndeleted file mode 100644\nindex 1234567..0000000\n"
    assert "cannot be reversed" in refusal(diff, reverse=True)


def test_a_repositorys_own_file_is_not_taken_for_the_packages():
    diff = unified("core.py", "a\n", "b\n") + creating("demo/new.py")
    assert imported(diff, drop_unshipped=True) == TREE | {"demo/new.py": "NEW = 1\n"}


@pytest.mark.parametrize("hunk", [" a\n end\n+b\n+a\n+end\n c\n d\n", " a\n end\n+c\n+d\n+b\n c\n d\n"])
def test_an_insertion_that_repeats_its_context_is_not_made_twice(hunk):
    diff = f"--- a/demo/t.py\n+++ b/demo/t.py\n@@ -1,4 +1,7 @@\n{hunk}"
    once = imported(diff, {"demo/t.py": "a\nend\nc\nd\n"})
    assert "already stand" in refusal(diff, once)
    assert is_contained(Foreign("in", diff.encode()), trees(once))
