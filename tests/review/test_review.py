"""`review` hides no change, and `list --matrix` shows who has what."""

import os
import pty
import subprocess
import sys

import pytest

from support.project import replacing, tool, unified, write

PATH = "demo/run.py"
RUN = """\
class Runner:
    def step(self):
        prepare()
        launch()
        collect()
        return 1

    def twin(self):
        prepare()
        launch()
        collect()
        return 1
"""
SYNC = "        synchronize()\n"


def inserting(*at, text=RUN):
    """A patch that puts each (line number, text) before that line."""
    lines = text.splitlines(True)
    for number, added in sorted(at, reverse=True):
        lines.insert(number - 1, added)
    return unified(PATH, text, "".join(lines))


def commit(project, patch):
    project.pin({PATH: RUN, "demo/util.py": "A = 1\n"})
    project.add("demo/p.patch", patch)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        tool("git", *command, cwd=project.root)


@pytest.mark.parametrize(
    ("old", "new", "changes", "function"),
    [
        ([(4, SYNC)], [(5, SYNC)], ["relocated"], "Runner.step"),
        ([(4, SYNC)], [(10, SYNC)], ["relocated"], "Runner.twin"),
        ([(4, "        log()\n" + SYNC)], [(4, "        log()\n"), (5, SYNC)], ["relocated"], "Runner.step"),
        ([(4, SYNC)], [(5, "        log()\n" + SYNC)], ["changed", "relocated"], "Runner.step"),
    ],
)
def test_an_edit_that_stands_elsewhere_is_a_change(project, old, new, changes, function):
    commit(project, inserting(*old))
    write(project.root / "patches/demo/p.patch", inserting(*new))
    (change,) = project.json("review")["patches"]
    (relocation,) = change["relocations"]
    assert (change["changes"], relocation["lines"]) == (changes, ["+synchronize()"])
    assert (relocation["new"]["path"], relocation["new"]["function"]) == (PATH, function)


def test_a_bracket_that_moved_and_a_line_that_left_its_block_are_shown(project):
    opening, last = (3, "        log(\n"), (7, SYNC)
    commit(project, inserting(opening, (4, "        )\n"), last))
    write(project.root / "patches/demo/p.patch", inserting(opening, (5, "        )\n"), (7, SYNC[4:])))
    (change,) = project.json("review")["patches"]
    assert change["relocations"][0]["lines"] == ["+)"]
    assert change["reindented"] == [{"path": PATH, "lines": [f"- +{SYNC.rstrip()}", "+ +    synchronize()"]}]


def test_without_the_release_the_context_still_tells(project):
    commit(project, inserting((4, SYNC)))
    write(project.root / "patches/demo/p.patch", inserting((5, SYNC)))
    project.clear_cache()
    result = project.run("--offline review")
    assert "relocated" in result.out
    assert "only the hunks' context was compared" in result.err


def test_a_move_shows_what_upstream_did_around_an_edit(project):
    commit(project, inserting((4, SYNC)))
    step, twin = RUN.removeprefix("class Runner:\n").split("\n\n")
    moved = f"class Runner:\n{twin.replace('collect', 'other')}\n{step.replace('return 1', 'return 2')}\n"
    project.index.publish("demo", "2.0", {PATH: moved})
    project.run("refresh --to demo==2.0 --quick")
    review = project.json("review")
    assert (review["patches"], review["noise_only"]) == ([], ["demo/p.patch"])
    (change,) = review["upstream"]
    assert (change["function"], change["diff"]) == ("Runner.step", ["     collect()", "-    return 1", "+    return 2"])
    assert "in Runner.step" in project.run("review --markdown").out


def test_changed_lines_stand_under_their_file_and_are_coloured_on_a_terminal(project):
    commit(project, inserting((4, SYNC)) + replacing("1", "2", "demo/util.py", "A = 1\n"))
    write(project.root / "patches/demo/p.patch", inserting((4, SYNC)) + replacing("1", "3", "demo/util.py", "A = 1\n"))
    assert project.run("review").out.splitlines()[-3:] == ["  demo/util.py", "    - +A = 2", "    + +A = 3"]

    def on_a_terminal(**more):
        reader, writer = pty.openpty()
        env = project.env | {"PYTHONPATH": os.pathsep.join(sys.path), **more}
        subprocess.run([sys.executable, "-m", "patchseries", "review"], cwd=project.root, env=env, stdout=writer)
        os.close(writer)
        with open(reader, "rb", buffering=0) as stream:
            return stream.read(4096)

    assert b"\x1b[32m+ +A = 3" in on_a_terminal()
    assert b"\x1b" not in on_a_terminal(NO_COLOR="1")


def test_a_symlinked_patch_is_read_through_at_the_revision(project):
    write(project.root / "elsewhere/p.patch", "")
    (project.root / "patches/demo").mkdir(parents=True)
    (project.root / "patches/demo/p.patch").symlink_to("../../elsewhere/p.patch")
    commit(project, inserting((4, SYNC)))
    assert "nothing changed" in project.run("review").out


def test_the_matrix_shows_patches_against_images(demo):
    write(demo.root / "series/b_2", "demo/one.patch\n# demo/two.patch\n")
    write(demo.root / "series/empty", "")
    assert [line.split() for line in demo.run("list --matrix").out.splitlines()] == [
        ["patch", "b_2", "empty", "img"],
        ["demo/one.patch", "x", ".", "x"],
        ["demo/two.patch", "parked", ".", "x"],
    ]
    assert demo.run("list --matrix --markdown").out.splitlines()[::3] == [
        r"| patch | b\_2 | empty | img |",
        "| `demo/two.patch` | parked |  | x |",
    ]
    assert demo.json("list --matrix")["patches"][1]["images"] == {"b_2": "parked", "img": "listed"}
    demo.refused("list img --matrix", status=2)


def test_edits_that_followed_their_files_are_not_shown_as_changed(project):
    def editing(*paths):
        return "".join(unified(path, "A = 1\n", f"A = 1\n{path[-4].upper()} = 2\n") for path in paths)

    project.pin({f"demo/{folder}/{name}.py": "A = 1\n" for folder in ("old", "new") for name in "xyz"})
    project.add("demo/p.patch", editing("demo/old/x.py", "demo/old/y.py", "demo/old/z.py"))
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        tool("git", *command, cwd=project.root)
    write(project.root / "patches/demo/p.patch", editing("demo/new/y.py", "demo/new/x.py"))
    assert project.json("review")["patches"][0]["files"] == [{"path": "demo/old/z.py", "lines": ["- +Z = 2"]}]
