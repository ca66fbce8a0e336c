"""Settling conflicts: the markers, `series resolve`, and answers that are remembered."""

import hashlib
import json
import os
import pty
import subprocess
import sys
import termios
import textwrap

import pytest

from support.project import CORE, DEMO, replacing, snapshot, tool, unified, write

OURS = CORE.replace("x + 2", "x + 20").replace("x + 7", "x + 70").replace("* 4", "* 40")
THEIRS = CORE.replace("x + 2", "x + 3 - 1").replace("x + 7", "x + 8 - 1")
UPSTREAM = DEMO | {"demo/core.py": THEIRS, "demo/util.py": "LIMIT = 5\nNAME = 'util'\n"}
MOVE = "refresh --quick --to demo==2.0"
UNRELATED = "def untouched():\n    return None\n"


def start(project, ours=OURS, upstream=UPSTREAM):
    """A patch with two edits that clash with 2.0 and one that does not; then a patch that clashes too."""
    project.pin()
    project.add("demo/one.patch", "Subject: One\n\n" + unified("demo/core.py", CORE, ours), sync=False)
    project.add("demo/two.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    project.index.publish("demo", "2.0", upstream)


@pytest.fixture
def waiting(project):
    start(project)
    project.run(MOVE, status=3)
    return project


def open_lines(project, *arguments):
    return [row["line"] for row in project.json("resolve", *arguments)["open"]]


def first(report):
    return report["patches"][0]


def test_blocks_are_listed_and_taken_one_by_one(waiting):
    assert open_lines(waiting) == [7, 38]
    assert "lines 7 to 13" in waiting.refused("resolve demo/core.py:2 --take patch")
    assert open_lines(waiting, "vendor/img/demo/core.py:9", "--take=both") == [33]
    assert "no open block" in waiting.refused("resolve --reason file-gone --take upstream")
    (block,) = waiting.json("resolve core.py")["open"]
    assert open_lines(waiting, "--reason", block["code"], "--take=upstream") == []
    assert waiting.vendored() == THEIRS.replace("* 4", "* 40").replace("3 - 1\n", "3 - 1\n    y = x + 20\n")
    waiting.run("refresh --continue", status=3)
    waiting.run("resolve --take patch")
    assert [row["outcome"] for row in waiting.json("refresh --continue")["patches"]] == ["merged", "merged"]
    assert waiting.vendored("demo/util.py") == "LIMIT = 2\nNAME = 'util'\n"
    assert "no pin move" in waiting.refused("resolve")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_taking_upstream_adds_no_final_newline(project, newline):
    base = f"NAME = 'util'{newline}LIMIT = 1{newline}"
    project.pin(DEMO | {"demo/util.py": base})
    project.add("demo/one.patch", unified("demo/util.py", base, base.replace("1", "2")))
    project.index.publish("demo", "2.0", DEMO | {"demo/util.py": base.replace("1", "5").rstrip()})
    project.run(MOVE, status=3)
    project.run("resolve --take upstream")
    assert first(project.json("refresh --continue"))["outcome"] == "upstream"


def test_edits_within_one_change_of_upstream_share_a_block(project):
    ours = CORE.replace("x + 2", "x + 20").replace("def step_3(x)", "def step_3(x=0)")
    old = CORE[CORE.index("    y = x + 2") : CORE.index("    y = x + 3")]
    start(project, ours, DEMO | {"demo/core.py": CORE.replace(old, "    return 4 * x\ndef step_three(x, more):\n")})
    project.run(MOVE, status=3)
    project.run("resolve --take patch")
    assert project.vendored() == ours


def test_a_file_that_both_sides_created_gets_small_blocks(project):
    project.pin()
    project.add("demo/new.patch", unified("demo/new.py", "", OURS).replace("a/demo/new.py", "/dev/null"))
    project.index.publish("demo", "2.0", DEMO | {"demo/new.py": CORE})
    project.run(MOVE, status=3)
    assert (len(open_lines(project)), project.vendored("demo/new.py").count("\n")) == (3, CORE.count("\n") + 3 * 5)
    project.run("resolve --take patch")
    assert project.vendored("demo/new.py") == OURS


@pytest.mark.parametrize("side", ["upstream", "patch"])
def test_a_file_that_is_gone_stays_gone_or_comes_back_whole(project, side):
    start(project, upstream={path: text for path, text in DEMO.items() if path != "demo/core.py"})
    project.run(MOVE, status=3)
    project.run("resolve --take", side)
    project.run("refresh --continue")
    assert snapshot(project.root / "vendor/img").get("demo/core.py", [None])[0] == (
        OURS.encode() if side == "patch" else None
    )


def test_a_change_that_was_dropped_does_not_come_back_with_its_file(project):
    start(project, upstream={path: text for path, text in DEMO.items() if path != "demo/core.py"})
    project.run(MOVE, status=3)
    project.run("resolve core.py:1 --take upstream")
    assert "file is gone" in project.refused("resolve --take patch")


def test_a_module_that_became_a_package_gets_no_stub(project):
    files = {path: text for path, text in DEMO.items() if path != "demo/core.py"}
    start(project, upstream=files | {"demo/core/__init__.py": UNRELATED})
    assert project.json(MOVE, status=3)["waiting"]["files"] == ["demo/core/__init__.py"]
    assert not (project.root / "vendor/img/demo/core.py").exists()
    assert "--move" in project.refused("resolve --take patch")
    project.run("resolve --take upstream")
    write(project.root / "vendor/img/demo/core.py", OURS)
    assert "never be imported" in project.refused("refresh --continue")


def test_a_rename_survives_a_conflict_in_another_file(project):
    project.pin()
    rename = "diff --git a/demo/util.py b/demo/tools.py\nrename from demo/util.py\nrename to demo/tools.py\n"
    project.add("demo/one.patch", replacing("x + 2", "x + 20") + rename)
    project.index.publish("demo", "2.0", UPSTREAM)
    project.run(MOVE, status=3)
    project.run("resolve --take patch")
    assert "rename to demo/tools.py" in first(project.json("refresh --continue"))["diff"]


def test_lines_that_look_like_markers_are_text(project):
    page = "Run it.\n"
    project.pin({"demo/a.rst": page})
    project.add("demo/a.patch", unified("demo/a.rst", page, "Upgrade\n=======\n"))
    project.index.publish("demo", "2.0", {"demo/a.rst": "Testing\n=======\nRun more.\n"})
    project.run(MOVE, status=3)
    project.run("resolve --take both")
    project.run("refresh --continue")
    assert project.vendored("demo/a.rst") == "Testing\n=======\nRun more.\nUpgrade\n=======\n"


def test_a_merge_tool_gets_the_variables_of_git(waiting, tmp_path):
    assert "merge.tool" in waiting.refused("resolve --tool", status=2)
    marked = waiting.vendored()
    assert "status 7" in waiting.run("resolve --tool", 'echo half > "$MERGED"; exit 7', status=1).err
    assert "emptied" in waiting.run("resolve --tool", 'sed 1d "$MERGED" > "$MERGED"', status=1).err
    assert waiting.vendored() == marked
    tool("git", "init", "-q", cwd=waiting.root)
    tool("git", "config", "merge.tool", "mine", cwd=waiting.root)
    script = f'cp "$BASE" {tmp_path}/base; cp "$LOCAL" {tmp_path}/local; cp "$REMOTE" "$MERGED"'
    tool("git", "config", "mergetool.mine.cmd", script, cwd=waiting.root)
    assert open_lines(waiting, "--tool") == []
    versions = [(tmp_path / name).read_text() for name in ("base", "local")]
    assert [*versions, waiting.vendored()] == [CORE.replace("* 4", "* 40"), THEIRS.replace("* 4", "* 40"), OURS]


def test_a_merge_tool_settles_no_twin_unasked(project):
    files = {path: text for path, text in DEMO.items() if path != "demo/core.py"}
    twice = "".join(f"class {name}:\n{textwrap.indent(CORE, '    ')}" for name in "AB")
    start(project, CORE.replace("x + 2", "x + 20"), files | {"demo/core.py": twice})
    project.run(MOVE, status=3)
    by_itself = 'git merge-file -p "$LOCAL" "$BASE" "$REMOTE" > "$MERGED"'
    assert "status 2" in project.run("resolve --tool", by_itself, status=1).err
    done = project.json(f"resolve core.py:{open_lines(project)[0]} --tool", 'cp "$REMOTE" "$MERGED"')
    assert (len(done["settled"]), len(done["open"])) == (1, 1)


def test_what_a_resolution_breaks_in_another_file_is_listed_and_given_to_the_merge_tool(project):
    project.pin(DEMO | {"demo/more.py": f"SCALE = 2\n{CORE}"})
    uses_scale = replacing("* 8", "* SCALE", "demo/more.py", f"SCALE = 2\n{CORE}")
    project.add("demo/one.patch", replacing("x + 2", "x + 20") + uses_scale)
    project.index.publish("demo", "2.0", UPSTREAM | {"demo/more.py": CORE})
    project.run(MOVE, status=3)
    project.run("resolve --take patch")
    project.run("refresh --continue", status=3)
    assert [(row["path"], row["code"]) for row in project.json("resolve")["open"]] == [("demo/more.py", "broken-code")]
    project.run("resolve --tool", "sed -i s/SCALE/2/")
    assert "+    return y * 2" in first(project.json("refresh --continue"))["diff"]


def test_a_tool_that_git_knows_is_run_as_git_runs_it(waiting, tmp_path):
    write(tmp_path / "opendiff", '#!/bin/sh\ntest "$3" = -ancestor && cp "$2" "$6"\n')
    (tmp_path / "opendiff").chmod(0o755)
    tool("git", "init", "-q", cwd=waiting.root)
    tool("git", "config", "mergetool.opendiff.path", tmp_path / "opendiff", cwd=waiting.root)
    waiting.run("resolve --tool opendiff")
    assert waiting.vendored() == OURS


def test_one_key_settles_a_block_on_a_terminal(waiting):
    assert "terminal" in waiting.refused("resolve -i", status=2)
    ours, theirs = pty.openpty()
    env = waiting.env | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "patchseries", "resolve", "-i"]
    with subprocess.Popen(command, cwd=waiting.root, env=env, stdin=theirs, stdout=theirs) as process:
        os.close(theirs)
        for key in (b"s", b"p"):
            shown = b""
            while b"[q]uit? " not in shown:
                shown += os.read(ours, 4096)
            while termios.tcgetattr(ours)[3] & termios.ICANON:  # a key that is typed ahead is thrown away
                assert process.poll() is None
            os.write(ours, key)
    os.close(ours)
    assert (process.returncode, b"    y = x + 70\x1b[0m" in shown) == (0, True)
    assert (open_lines(waiting), "x + 8 - 1" in waiting.vendored()) == ([7], False)


def test_reading_commands_work_while_a_move_waits(waiting):
    assert "2 open conflicts" in waiting.run("status", status=1).out
    waiting.run("resolve --take patch")
    assert "-    y = x + 3 - 1\n+    y = x + 20\n" in waiting.run("diff").out
    assert waiting.run("files").out == "demo/core.py\n"


def test_a_resolution_is_reused_after_abort_and_in_a_later_release(waiting):
    waiting.run("resolve --take patch")
    waiting.edit("def step_8", f"{UNRELATED}def step_8")
    expected = waiting.vendored()
    waiting.run("refresh --continue", status=3)
    waiting.run("refresh --abort")
    waiting.index.publish("demo", "3.0", DEMO | {"demo/core.py": f"# licence\n{THEIRS}"})
    outlook = waiting.json("outlook --quick")["pins"][0]
    assert (outlook["newest_clean"], "reused" in str(outlook["releases"][1]["notes"])) == ("3.0", True)
    assert "reused" in first(waiting.json(MOVE, status=3))["notes"][0]
    assert waiting.json("resolve --redo one", status=3)["move"]["waiting"]["patch"] == "demo/one.patch"
    assert len(open_lines(waiting)) == 2
    write(waiting.root / "vendor/img/demo/core.py", expected)
    waiting.run("refresh --continue", status=3)
    waiting.run("refresh --abort")
    waiting.run("refresh --quick --to demo==3.0")
    waiting.run("apply")
    assert waiting.vendored() == f"# licence\n{expected}"


@pytest.mark.parametrize("edits_elsewhere", [False, True])
def test_only_the_block_that_is_new_is_asked_again(waiting, edits_elsewhere):
    waiting.run("resolve --take patch")
    if edits_elsewhere:
        write(waiting.root / "vendor/img/demo/__init__.py", UNRELATED)
    waiting.run("refresh --continue", status=3)
    waiting.run("refresh --abort")
    waiting.index.publish("demo", "3.0", DEMO | {"demo/core.py": THEIRS.replace("8 - 1", "9 - 2")})
    waiting.run("refresh --quick --to demo==3.0", status=3)
    assert (waiting.vendored().count("<<<<<<<"), "x + 3 - 1" in waiting.vendored()) == (1, False)
    assert waiting.vendored("demo/__init__.py") == UNRELATED * edits_elsewhere


def test_half_of_a_resolution_is_never_taken_for_the_whole(waiting):
    waiting.run("resolve --take upstream")
    waiting.edit("NAME", "STEP = 20\nNAME", "demo/util.py")
    waiting.run("refresh --continue", status=3)
    waiting.run("refresh --abort")
    waiting.index.publish("demo", "3.0", UPSTREAM | {"demo/util.py": "LIMIT = 1\n"})
    (conflict,) = first(waiting.json("refresh --quick --to demo==3.0 --dry-run", status=3))["conflicts"]
    assert conflict["path"] == "demo/util.py"


def test_a_false_alarm_in_a_resolution_is_accepted_once_it_has_been_listed(waiting):
    waiting.run("resolve --take patch")
    waiting.refused("refresh --continue --accept", status=2)
    waiting.edit("x + 20", "x + injected")
    assert "--accept" in waiting.refused("refresh --continue")
    assert waiting.json("refresh --continue --accept", status=3)["waiting"]["open"][0]["code"] == "broken-code"
    assert waiting.json("refresh --continue --accept", status=3)["waiting"]["patch"] == "demo/two.patch"


@pytest.mark.parametrize("command", ["refresh --abort", "refresh --skip", "resolve --redo one"])
def test_work_that_is_discarded_leaves_a_copy(waiting, command):
    write(waiting.root / "vendor/img/demo/mine.py", UNRELATED)
    assert "discarded/img" in waiting.run(command, status=None).err
    assert snapshot(waiting.root / "vendor/.series/discarded") == {"img/demo/mine.py": (UNRELATED.encode(), False)}


def test_a_file_that_an_editor_converted_is_not_taken(waiting):
    waiting.run("resolve --take patch")
    text = waiting.vendored()
    for saved, cause in ((text.replace("\n", "\r\n"), "CRLF"), (f"\ufeff{text}", "byte order mark")):
        write(waiting.root / "vendor/img/demo/core.py", saved)
        assert cause in waiting.refused("refresh --continue")


def test_a_reused_resolution_is_checked(project):
    start(project, upstream=UPSTREAM | {"demo/core.py": f"SCALE = 2\n{THEIRS}"})
    project.run(MOVE, status=3)
    project.run("resolve --take patch")
    project.edit("x + 20", "x + 20 * SCALE")
    project.run("refresh --continue", status=3)
    project.run("refresh --abort")
    project.index.publish("demo", "3.0", DEMO | {"demo/core.py": THEIRS})
    assert "undefined name 'SCALE'" in project.run("refresh --quick --to demo==3.0", status=3).out


@pytest.mark.parametrize("by_line", [False, True])
def test_a_redirect_is_remembered_and_can_be_forgotten(project, by_line):
    twins = {"demo/amd.py": CORE, "demo/nvidia.py": CORE}
    files = {path: text for path, text in UPSTREAM.items() if path != "demo/core.py"}
    start(project, CORE.replace("x + 2", "x + 20"), files | twins)
    redirect = "demo/core.py:7=demo/nvidia.py:7" if by_line else "demo/core.py=demo/nvidia.py"
    project.index.publish("demo", "3.0", files | {path: f"# licence\n{text}" for path, text in twins.items()})
    assert (
        project.json("outlook --quick --move", redirect)["pins"][0]["releases"][0]["outcomes"]["demo/one.patch"]
        == "moved"
    )
    project.run(f"{MOVE} --move {redirect}", status=3)
    project.run("refresh --abort")
    again = "refresh --quick --to demo==3.0 --dry-run"
    assert "+++ b/demo/nvidia.py" in first(project.json(again, status=3))["diff"]
    project.run("resolve --redo demo/one.patch")
    assert first(project.json(again, status=3))["outcome"] == "conflict"


def test_a_redirect_keeps_the_work_on_other_files(project):
    project.pin()
    project.add("demo/one.patch", replacing("x + 2", "x + 20") + replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    files = {"demo/__init__.py": "", "demo/util.py": UPSTREAM["demo/util.py"]}
    project.index.publish("demo", "2.0", files | {"demo/amd.py": CORE, "demo/nvidia.py": CORE})
    project.run(MOVE, status=3)
    project.run("resolve util.py --take patch")
    project.run("refresh --continue --move demo/core.py=demo/amd.py", status=3)
    assert open_lines(project) == []
    notes = first(project.json("refresh --continue"))["notes"]
    assert ("demo/amd.py" in notes[0], notes[-1]) == (True, "resolved by hand")
    assert ("x + 20" in project.vendored("demo/amd.py"), "LIMIT = 2" in project.vendored("demo/util.py")) == (
        True,
        True,
    )


HOLDER = "class Holder:\n    size: int = 1\n    depth: int = 2\n\n" + "".join(
    f"    def part_{n}(self) -> int:\n        total = {n}\n        return total\n\n" for n in range(4)
)


@pytest.mark.parametrize("answer", ["accept", "mend"])
def test_broken_references_are_listed_together_and_answered_once(project, answer):
    ours = HOLDER.replace("total = 2", "total = self.size").replace("total = 3", "total = self.depth")
    project.pin(DEMO | {"demo/holder.py": HOLDER})
    project.add("demo/one.patch", unified("demo/holder.py", HOLDER, ours), sync=False)
    project.add("demo/two.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    project.index.publish(
        "demo", "2.0", UPSTREAM | {"demo/holder.py": HOLDER.replace("size", "n").replace("depth", "d")}
    )
    assert first(project.json(f"{MOVE} --dry-run", status=3))["conflicts"] == []
    conflicts = first(project.json("refresh --to demo==2.0", status=3))["conflicts"]
    assert [(x["code"], x["locations"][0]["line"]) for x in conflicts] == [
        ("broken-reference", 14),
        ("broken-reference", 18),
    ]
    project.edit("self.size", "self.n", "demo/holder.py")
    if answer == "mend":
        assert len(first(project.json("refresh --continue", status=3))["conflicts"]) == 1
        project.edit("self.depth", "self.d", "demo/holder.py")
    settled = project.json("refresh --continue" + " --accept" * (answer == "accept"), status=3)
    project.run("refresh --abort")
    again = project.json("refresh --to demo==2.0 --dry-run", status=3)
    assert first(again)["diff"] == first(settled)["diff"]
    assert "self.n" in first(again)["diff"]


def test_a_move_that_the_released_format_left_waiting_goes_on(waiting):
    path = waiting.root / "vendor/.series/waiting-move"
    saved = json.loads(path.read_text())
    patches = [
        [name, hashlib.sha256(waiting.read(f"patches/{name}").encode()).hexdigest()]
        for name in waiting.read("series/img").split()
    ]
    inputs = hashlib.sha256(json.dumps([patches, [[saved["inputs"]["the pin demo"]]]]).encode()).hexdigest()
    kept = {key: saved[key] for key in ("targets", "moves", "resolutions", "borrowed", "waits_at")}
    path.write_text(json.dumps({"format": 1, "image": None, "inputs": inputs, **kept}))
    waiting.run("resolve --take patch")
    assert first(waiting.json("refresh --continue", status=3))["outcome"] == "merged"


def test_git_activity_beneath_a_waiting_move_is_noticed(waiting):
    waiting.run("resolve --take patch")
    write(waiting.root / "patches/demo/two.patch", replacing("LIMIT = 1", "LIMIT = 3", "demo/util.py"))
    for command in ("refresh --continue", "resolve --take upstream"):
        assert "patches/demo/two.patch" in waiting.refused(command)
    (waiting.root / "series/img").unlink()
    waiting.run("refresh --abort")
    assert not (waiting.root / "vendor/img").exists()
