"""Each form in which people keep diffs."""

import hashlib

import pytest

from support.project import CORE, DEMO, replacing, snapshot, unified, write

HEADER = "int tile = 32;\nint warps = 4;\n"
FILES = DEMO | {
    "demo/layers/attention.py": CORE.replace("step", "attend"),
    "demo/data/include/demo/tile.cuh": HEADER,
    "demo/amd/ops.py": "WIDTH = 1\n",
    "demo/nvidia/ops.py": "WIDTH = 1\n",
}
CLEAN = replacing("x + 2", "x + 20")
BODY = CLEAN[CLEAN.index("@@") :]
PATCHED = CORE.replace("x + 2", "x + 20")
SECOND = replacing("x + 20", "x + 21", text=PATCHED)


def mail(subject, diff):
    return (
        f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: someone@example.invalid\nSubject: [PATCH] {subject}\n\n"
        f"- because\n---\n demo/core.py | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n\n"
        f"diff --git a/demo/core.py b/demo/core.py\nindex 0000000..1111111 100644\n{diff}-- \n2.39.5\n\n"
    )


def names(old, new=None):
    return f"--- {old}\n+++ {new or old}\n{BODY}"


def creating(path):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+NEW = 1\n"


@pytest.fixture
def inbox(project):
    project.pin(FILES)

    def put(text, name="fix.patch"):
        write(project.root.parent / "in" / name, text)
        return f"import ../in/{name} --into img"

    return put


SAME_AS_CLEAN = {
    "repository path": names("a/python/demo/core.py", "b/python/demo/core.py"),
    "relative to the package": names("a/core.py", "b/core.py"),
    "bare name": names("core.py"),
    "no prefix": names("demo/core.py"),
    "dist-packages": names("a/usr/local/lib/python3.12/dist-packages/demo/core.py"),
    "absolute, from a copy": names("/tmp/saved.py", "/opt/venv/lib/python3.12/site-packages/demo/core.py"),
    "two trees": names("demo.orig/core.py", "demo/core.py"),
    "orig with timestamps": names("core.py.orig\t2026-01-02 03:04:05.000 +0000", "core.py\t2026-01-02 03:05:00 +0000"),
    "blank context stripped": CLEAN.replace("\n \n", "\n\n"),
    "trailing blank context lost": CLEAN.replace("\n \n", "\n\n").rstrip() + "\n",
    "no final newline": replacing("x + 2", "x + 20").replace("\n \n", "\n\n")[:-1],
    "made-up index": f"diff --git a/demo/core.py b/demo/core.py\nindex 0000000..1111111\n{CLEAN}",
    "counts too small": CLEAN.replace(",7 ", ",3 "),
    "counts too large": CLEAN.replace(",7 ", ",30 "),
    "bare @@": CLEAN.replace(BODY.splitlines()[0], "@@"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "BOM": "\ufeff" + CLEAN,
    "with tests and docs": CLEAN
    + unified("tests/util.py", "a\n", "b\n")
    + creating("docs/new.md")
    + creating("tests/t.py"),
    "one file twice": replacing("x + 2", "x + 9") + replacing("x + 9", "x + 20", text=CORE.replace("x + 2", "x + 9")),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_each_form_gives_the_plain_patch(project, inbox, form):
    notes = project.run(inbox(SAME_AS_CLEAN[form])).err
    written = project.read("patches/demo/fix.patch").removeprefix("Origin: ../in/fix.patch\n\n")
    assert written == f"diff --git a/demo/core.py b/demo/core.py\n{CLEAN}".replace(" @@\n", " @@ def step_1(x):\n")
    assert ("tests/util.py" in notes) == (form == "with tests and docs")
    assert "recounted" in notes or not form.startswith(("counts", "bare @"))
    project.run("check")


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (unified("include/demo/tile.cuh", HEADER, "NEW = 1\n"), "demo/data/include/demo/tile.cuh"),
        (creating("include/demo/new.cuh"), "demo/data/include/demo/new.cuh"),
        (creating("python/demo/fresh/new.py"), "demo/fresh/new.py"),
        (creating("layers/new.py"), "demo/layers/new.py"),
        (creating("new.py") + names("a/core.py", "b/core.py"), "demo/new.py"),
        (creating("fresh/new.py") + names("a/core.py", "b/core.py"), "demo/fresh/new.py"),
        (
            creating("demo/new.py").replace("NEW = 1", "OLD = 1") + unified("demo/new.py", "OLD = 1\n", "NEW = 1\n"),
            "demo/new.py",
        ),
        (unified("demo/new.py", "", "NEW = 1\n"), "demo/new.py"),
    ],
)
def test_paths_are_mapped(project, inbox, text, path):
    project.run(inbox(text))
    project.run("apply")
    assert project.vendored(path) == "NEW = 1\n"


def test_descriptions_are_kept_and_commits_apply_in_order(project, inbox):
    project.run(inbox(mail("First", CLEAN) + mail("Second", SECOND)))
    written = project.read("patches/demo/fix.patch")
    assert all(text in written for text in ("[PATCH] First\n\n- because\n", "[PATCH] Second", "+    y = x + 21\n"))
    assert "1 file changed" not in written
    assert "First" in project.run("list img").out
    project.quilt(project.install(), "push", "-a", "--fuzz=0")


def test_a_quilt_folder(project, inbox):
    inbox(f"Free text.\n\n{names('demo/core.py')}", "patches/b.diff")
    inbox(replacing("x + 21", "x + 20", text=CORE.replace("x + 2", "x + 21")), "patches/a.patch")
    inbox("# ours\r\nb.diff -p0\r\na.patch -R  # undone\r\n", "patches/series")
    assert project.json("import ../in --into img")["patches"] == ["demo/b.patch", "demo/a.patch"]
    assert project.read("patches/demo/b.patch").startswith("Free text.\n\nOrigin: ../in/patches/b.diff\n\ndiff")
    project.run("apply")
    assert project.vendored() == CORE.replace("x + 2", "x + 21")


def test_standard_input_and_a_url(project, inbox):
    project.index.files["77.diff"] = SECOND.encode()
    project.run("import - --into img", stdin=mail("Add twenty!", CLEAN).encode())
    project.run(f"import {project.index.origin}/pull/77.diff --into img")
    assert project.read("series/img") == "demo/add-twenty.patch\ndemo/77.patch\n"
    assert "404" in project.refused(f"import {project.index.origin}/pull/78.diff --into img")


def test_one_diff_for_two_pins(project, inbox):
    project.pin({"kern/a.py": "A = 1\n"}, "kern")
    assert project.json(inbox(CLEAN + unified("kern/a.py", "A = 1\n", "A = 2\n")))["patches"] == [
        "demo/fix.patch",
        "kern/fix.patch",
    ]


def test_ambiguity_is_a_question_that_a_flag_answers(project, inbox):
    command = inbox(unified("ops.py", "WIDTH = 1\n", "WIDTH = 2\n"))
    assert "--directory demo/amd" in project.refused(command)
    project.run(f"{command} --directory demo/nvidia")
    assert "b/demo/nvidia/ops.py" in project.read("patches/demo/fix.patch")
    project.index.publish("demo", "2.0", FILES)
    project.run("pin add demo==2.0 --as next")
    command = inbox(CLEAN, "more.patch").replace("img", "other")
    assert "--pin" in project.refused(command)
    assert project.json(f"{command} --pin next")["patches"] == ["next/more.patch"]
    command = inbox(names("x/y/core.py"), "deep.patch")
    assert "-p" in project.refused(command)
    project.run(f"{command} -p2")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN + unified("csrc/kernel.cu", "a\n", "b\n"), "--drop-unshipped"),
        (CLEAN + unified("demo/absent.py", "a\n", "b\n"), "--from"),
        (CLEAN.replace("def step_2", "def step_two"), "--from"),
        (CLEAN.replace(":\n", ":  \n"), "only white space differs"),
        (unified("tests/test_x.py", "a\n", "b\n"), "changes nothing"),
        ("--- a/demo/core.py\n+++ b/demo/core.py\n@@\n \n \n+# which gap?\n", "more than one way"),
        (CLEAN[: CLEAN.index("+    y")], "cut short"),
        (replacing("x + 9", "x + 2", text=CORE.replace("x + 2", "x + 9")), "already contains"),
        (names("a/../../etc/core.py"), "leaves the tree"),
        (creating("new.py"), "--directory"),
        ("<html>a pull request</html>\n", ".diff"),
        (f"Was:\n  @@ -1 +1 @@\n{CLEAN}", "header"),
        (CLEAN + creating("kernel/csrc/demo/new.cu"), "compiled source"),
        (CLEAN + creating("scripts/demo/ci.sh"), "no pinned package"),
        (names("a/tests/demo/core.py", "b/tests/demo/core.py"), "changes nothing"),
        (CLEAN + unified("demo/layers/test_gone.py", "a\n", "b\n"), "does not have"),
        (replacing("'util'", "helper()", "demo/util.py") + "\n+def helper(): ...\n", "counts are wrong"),
        (CLEAN + "oops\n+lost line\n", "outside any hunk"),
    ],
)
def test_a_refusal_changes_nothing(project, inbox, text, said):
    inbox(replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"), "good.patch")
    command = inbox(text)
    assert said in project.refused(
        command if "already" in said else command.replace("import", "import ../in/good.patch")
    )


def test_compiled_source_can_be_dropped(project, inbox):
    assert (
        "csrc/kernel.cu" in project.run(inbox(CLEAN + unified("csrc/kernel.cu", "a\n", "b\n")), "--drop-unshipped").err
    )


def test_reverting_an_upstream_change(project, inbox):
    project.run(inbox(replacing("x + 9", "x + 2", text=CORE.replace("x + 2", "x + 9"))), "-R")
    project.run("apply")
    assert project.vendored() == CORE.replace("x + 2", "x + 9")


def test_importing_twice_adds_nothing(project, inbox):
    project.run(inbox(CLEAN))
    before = snapshot(project.root)
    assert "already contains" in project.run(inbox(CLEAN)).err
    assert snapshot(project.root) == before


def test_from_rebases_a_patch_for_another_release(project, inbox):
    older = CORE.replace("y * 2", "2 * y")
    project.index.publish("demo", "0.9", {"demo/__init__.py": "", "demo/steps.py": older})
    command = inbox(replacing("x + 2", "x + 20", "demo/steps.py", older))
    project.refused(command)
    assert "moved" in project.run(f"{command} --from demo==0.9").err
    project.run("apply")
    assert project.vendored() == PATCHED


def test_a_twin_does_not_take_a_fix_that_the_pin_has(project):
    body = "    q = prepare(x)\n    out = attend(q, causal=False)\n    return finish(out)\n"
    fixed = body.replace("False", "True")
    project.pin({"demo/a.py": f"def prefill(x):\n{fixed}def encode(x):\n{body}"})
    diff = unified("demo/a.py", f"def prefill(x):\n{body}", f"def prefill(x):\n{fixed}", context=1)
    assert "already contains" in project.refused("import - --into img", stdin=diff.encode())


def test_every_refused_file_of_a_batch_is_named(project, inbox):
    inbox(CLEAN.replace("def step_2", "def step_two"), "a.patch")
    inbox(replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"), "b.patch")
    inbox("no diff\n", "c.patch")
    said = project.refused("import ../in ../absent.patch --into img")
    assert all(name in said for name in ("a.patch", "c.patch", "absent.patch"))
    assert "b.patch" not in said


def test_fuzz_is_offered_and_stores_an_exact_patch(project, inbox):
    command = inbox(CLEAN.replace("return y * 2", "return 2 * y"))
    assert "--fuzz 3" in project.refused(command)
    assert "landed at line 7, below `def step_2`" in project.run(f"{command} --fuzz 3").err
    project.quilt(site := project.install(), "push", "-a", "--fuzz=0")
    assert (site / "demo/core.py").read_text() == PATCHED


def test_reversing_keeps_the_executable_bit_and_tells_the_truth(project, inbox):
    assert "does not have the change" in project.refused(inbox(CLEAN), "-R")
    undone = replacing("x + 9", "x + 2", text=CORE.replace("x + 2", "x + 9"))
    project.run(inbox(f"diff --git a/demo/core.py b/demo/core.py\nold mode 100644\nnew mode 100664\n{undone}"), "-R")
    assert "mode" not in project.read("patches/demo/fix.patch")


def test_a_cover_letter_and_other_files_of_a_folder_are_named(project, inbox):
    inbox(f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nSubject: [PATCH v2 0/1] All\n\nInterdiff:\n{SECOND}", "0.patch")
    inbox(mail("First", CLEAN), "1.patch")
    inbox(SECOND, "2.txt")
    result = project.run("import ../in --into img")
    assert all(name in result.err for name in ("0.patch", "2.txt"))
    assert project.read("series/img") == "demo/1.patch\n"


TWIN = "".join(f"    {name} = 1\n" for name in ("a", "b", "c", "size", "d", "e", "f"))
TWINS = f"def prefill():\n{TWIN}\n\ndef decode():\n{TWIN}"


def in_decode(text, old, new):
    return new.join(text.rsplit(old, 1))


@pytest.mark.parametrize(
    ("lower", "has_index"), [(in_decode(TWINS, "    f = 1", "    f = 2"), False), ("# pad\n" * 10 + TWINS, True)]
)
def test_a_lower_patch_does_not_send_a_diff_for_the_pin_to_a_twin(project, lower, has_index):
    project.pin({"demo/twins.py": TWINS})
    project.add("demo/lower.patch", unified("demo/twins.py", TWINS, lower, 9))
    diff = unified("demo/twins.py", TWINS, in_decode(TWINS, "size = 1", "size = 8"))
    blob = hashlib.sha1(f"blob {len(TWINS)}\0{TWINS}".encode()).hexdigest()
    index = f"diff --git a/demo/twins.py b/demo/twins.py\nindex {blob[:7]}..1234567 100644\n"
    write(project.root / "size.diff", index * has_index + diff)
    assert "fits other code without the series" in project.refused("import size.diff --into img")
    project.run("import size.diff --into img --from demo==1.0")
    project.run("apply img")
    assert project.read("vendor/img/demo/twins.py") == in_decode(lower, "size = 1", "size = 8")


def test_a_twin_at_the_stated_line_is_taken_only_if_the_hunk_names_it(project):
    project.pin({"demo/twins.py": TWINS})
    lower = "# pad\n" * 10 + TWINS
    project.add("demo/lower.patch", unified("demo/twins.py", TWINS, lower, 9))
    wanted = lower.replace("size = 1", "size = 8", 1)
    diff = unified("demo/twins.py", lower, wanted)
    write(project.root / "size.diff", diff)
    assert "fits other code without the series" in project.refused("import size.diff --into img")
    write(project.root / "size.diff", diff.replace(" @@\n", f" @@ {TWINS.splitlines()[0]}\n"))
    project.run("import size.diff --into img")
    project.run("apply img")
    assert project.read("vendor/img/demo/twins.py") == wanted


def test_a_lower_patch_does_not_choose_between_twins_for_a_hunk_that_is_off_its_line(project):
    project.pin({"demo/twins.py": TWINS})
    project.add("demo/lower.patch", unified("demo/twins.py", TWINS, in_decode(TWINS, "    f = 1", "    f = 2"), 9))
    newer = "import os\n" + TWINS
    write(project.root / "size.diff", unified("demo/twins.py", newer, in_decode(newer, "size = 1", "size = 8")))
    assert "also fits other code" in project.refused("import size.diff --into img")
