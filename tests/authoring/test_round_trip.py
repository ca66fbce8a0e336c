"""For random trees and edits, what refresh writes gives the same bytes under every applier."""

import shutil

from hypothesis import strategies as st

from patchseries.model.patch.align import edits_between, slid
from patchseries.model.patch.diff import diff_changes, exact_renames
from patchseries.model.patch.match import splice
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import File, Patch
from patchseries.model.tree import MemoryTree, Patched
from patchseries.rebase.carry import carry
from support.project import snapshot, tool, write
from support.properties import for_all

LINES = st.sampled_from(
    [
        b"a\n",
        b"b\n",
        b"a\n",
        b"\n",
        b"  c\r\n",
        b"-- x\n",
        b"++ y\n",
        b"\\ z\n",
        b"@@ -1 +1 @@\n",
        b"\xff\x0c\n",
        b"d\re\n",
    ]
)
CONTENTS = st.builds(
    lambda lines, tail: b"".join(lines) + tail, st.lists(LINES, max_size=25), st.sampled_from([b"", b"end"])
)
PATHS = st.sampled_from(["p/a.txt", "p/b c.txt", "p/é.txt", 'p/q"uote.txt', "p/sub/d.txt"])
FILES = st.builds(File, CONTENTS, st.booleans())


@st.composite
def edited(draw, file):
    lines = file.data.splitlines(True)
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(lines)))
        lines[at : at + draw(st.integers(0, 2))] = draw(st.lists(LINES, max_size=2))
    return File(b"".join(lines), draw(st.sampled_from([file.executable] * 3 + [not file.executable])))


@st.composite
def trees_and_edits(draw):
    before = draw(st.dictionaries(PATHS, FILES, min_size=1, max_size=3))
    after = {path: draw(edited(file)) for path, file in before.items() if draw(st.integers(0, 4))}
    return before, draw(st.dictionaries(PATHS, FILES | st.sampled_from(list(before.values())), max_size=1)) | after


def lay_out(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path, file in files.items():
        write(folder / path, file.data)
        (folder / path).chmod(0o755 if file.executable else 0o644)


def assert_other_tools_agree(folder, patch, before, after):
    for command in (["patch", "-p1", "-F0", "--batch", "--no-backup-if-mismatch", "--binary"], ["git", "apply"]):
        lay_out(folder, before)
        tool(*command, cwd=folder, stdin=patch, env={"GIT_CEILING_DIRECTORIES": str(folder.parent)})
        assert snapshot(folder) == after, command


@for_all(trees_and_edits(), examples=250)
def test_a_written_diff_gives_the_same_bytes_everywhere(tmp_path, case):
    before, after = case
    changes = dict.fromkeys(before) | after
    if diffs := diff_changes(before.get, changes, exact_renames(before.get, changes)):
        text = render_patch(Patch("p/x.patch", b"", diffs))
        patched = Patched(MemoryTree(before)).apply(parse_patch("p/x.patch", text))
        assert {path: patched.get(path) for path in patched.entries} == after
        assert_other_tools_agree(tmp_path / "tree", text, before, after)


@for_all(case=trees_and_edits(), run=st.uuids(), examples=10)
def test_refresh_then_apply_returns_the_same_bytes(project, case, run):
    before, after = ({"p/keep.txt": File(b"keep\n")} | files for files in case)
    after["p/keep.txt"] = File(b"kept\n")
    name = f"p{len(project.index.files)}"
    modes = {path: 0o100755 for path, file in before.items() if file.executable}
    project.pin({path: file.data for path, file in before.items()}, name, modes=modes)
    project.run(f"new -s {name} {name}/edit")
    tree = project.root / "vendor" / name
    lay_out(tree / "p", {path.removeprefix("p/"): file for path, file in after.items()})
    project.run("refresh", name)
    shutil.rmtree(tree)
    project.run("apply", name)
    assert snapshot(tree, without=("dist-info",)) == after
    assert_other_tools_agree(
        project.root.parent / "tree", (project.root / f"patches/{name}/edit.patch").read_bytes(), before, after
    )


@for_all(st.lists(LINES, max_size=40), st.lists(LINES, max_size=40), examples=300)
def test_edits_lead_from_one_text_to_the_other(old, new):
    assert splice(old, slid(old, edits_between(old, new))) == b"".join(new)


def test_an_inserted_block_is_written_whole():
    old, new = b"if a:\n    stop()\nrest()\n", b"if a:\n    stop()\nif b:\n    stop()\nrest()\n"
    (diff,) = diff_changes({"p": File(old + b"x\n")}.get, {"p": File(new + b"y\n")})
    assert b"+if b:\n+    stop()\n rest()" in b"".join(diff.hunks[0].lines)


@for_all(FILES.flatmap(lambda file: st.tuples(st.just(file), edited(file), edited(file))), examples=400)
def test_a_carried_patch_applies_and_a_rebase_never_crashes(files):
    old, ours, theirs = (Patched(MemoryTree({"p/a.txt": file})) for file in files)
    if diffs := diff_changes(old.get, {"p/a.txt": files[1]}):
        patch = Patch("p/x.patch", b"", diffs)
        assert carry(patch, old, ours).outcome in ("upstream", "conflict")
        carried = carry(patch, old, theirs)
        if carried.patch:
            written = parse_patch(patch.name, render_patch(carried.patch))
            assert theirs.apply(written).changes == carried.changes
