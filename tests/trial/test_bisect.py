"""Leaving patches out, and finding the one that broke the model."""

import json
import sys

import pytest
from hypothesis import strategies as st

from patchseries.errors import SeriesError
from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.leave_out import leave_out
from patchseries.model.patch.values import File, Patch
from patchseries.model.tree import MemoryTree, Patched
from support.project import CORE, DEMO, replacing, snapshot, tool, unified, write
from support.properties import for_all

STEPS = (1, 3, 5, 7)


def with_steps(*steps):
    text = CORE
    for step in steps:
        text = text.replace(f"    y = x + {step}\n", f"    # patched\n    y = x + {step}0\n")
    return text


@pytest.fixture
def four(project):
    """The patches s1, s3, s5 and s7 each change one function of the same file, and shift the lines below."""
    project.pin()
    for index, step in enumerate(STEPS):
        before = with_steps(*STEPS[:index])
        project.add(f"demo/s{step}.patch", replacing(before, with_steps(*STEPS[: index + 1]), text=before), sync=False)
    project.run("pin sync")
    return project


def test_every_target_leaves_out_the_same_patches(four, tmp_path):
    flags, wanted = "--without s3 --until demo/s5.patch", with_steps(1, 5)
    fingerprint = four.json(f"apply {flags}")["fingerprint"]
    assert four.vendored() == wanted
    four.run(f"status {flags}")
    assert "demo/s3.patch is not applied" in four.run("status", status=1).out
    assert four.json(f"export {flags} --format overlay -o ../overlay")["fingerprint"] == fingerprint
    assert four.json(f"export {flags} --format wheel -o ../wheels")["files"][0].startswith("demo-1.0+img.s")
    four.run("export --without s3 --format pyz -o ../img.pyz")
    tool(sys.executable, "-IS", tmp_path / "img.pyz", "--until=s5", "--site", four.install(name="by-pyz"))
    site = four.install()
    four.clear_cache()
    four.run(f"--offline apply {flags} --site", site)
    assert {(tmp_path / name / "demo/core.py").read_text() for name in ("site", "by-pyz", "overlay")} == {wanted}
    assert snapshot(site) == snapshot(tmp_path / "by-pyz")
    status = four.json("status --site", site, status=1)
    assert (status["state"], status["fingerprint"]) == ("partial", fingerprint)
    assert status["series"] == [
        {"image": "img", "patches": ["demo/s1.patch", "demo/s5.patch"], "left_out": ["demo/s3.patch", "demo/s7.patch"]}
    ]
    four.run(f"status {flags} --site", site)
    four.run("apply --site", site)
    assert (site / "demo/core.py").read_text() == with_steps(*STEPS)
    four.run(f"status {flags} --site", site, status=1)


@pytest.mark.parametrize("command", ["apply", "apply --site ../site", "export --format pyz -o ../img.pyz"])
def test_a_needed_patch_cannot_be_left_out(demo, command):
    demo.add("demo/more.patch", replacing("x + 20", "x + 21", text=CORE.replace("x + 2", "x + 20")))
    demo.install()
    assert "demo/more.patch needs demo/one.patch" in demo.refused(command, "--without", "one")
    assert "did you mean" in demo.refused(command, "--until", "onee.patch")


def test_a_patch_that_does_not_fit_the_install_can_be_left_out(demo):
    site = demo.install()
    write(site / "demo/core.py", "rewritten\n")
    demo.run("apply --without one --site", site)
    assert "LIMIT = 2" in (site / "demo/util.py").read_text()


def test_line_numbers_are_not_trusted_after_a_patch_that_does_not_apply(project):
    """The second patch means the first twin, which the broken one would have pushed down to the second's lines."""
    project.pin({"demo/core.py": CORE + CORE})
    project.add("demo/broken.patch", unified("demo/core.py", "gone\n", "#\n" * 40), sync=False)
    shifted = "#\n" * 40 + CORE + CORE
    project.add("demo/twin.patch", replacing("x + 2", "x + 20", text=shifted), sync=False)
    project.run("pin sync", status=None)
    assert "needs demo/broken.patch" in project.refused("apply --without broken")


@for_all(st.data(), examples=150)
def test_kept_hunks_never_land_in_a_twin(data):
    """Patch N puts lines `N` below one line of a repetitive file. That fixes the result, whichever are left out."""
    lines = data.draw(st.lists(st.sampled_from([b"a\n", b"a\n", b"b\n"]), min_size=20, max_size=50))
    spots = data.draw(st.lists(st.integers(0, len(lines) - 1), min_size=2, max_size=4, unique=True))
    left_out = data.draw(st.sets(st.integers(0, len(spots) - 1), min_size=1))

    def file(applied):
        below = {spots[number]: b"%d\n" % number * (number + 1) for number in applied}
        return File(b"".join(line + below.get(index, b"") for index, line in enumerate(lines)))

    numbers = range(len(spots))
    diffs = [diff_changes({"f": file(range(n))}.get, {"f": file(range(n + 1))}) for n in numbers]
    tree = Patched(MemoryTree({"f": file(())}))
    try:
        kept = leave_out([Patch(str(n), b"", diffs[n]) for n in numbers], set(map(str, left_out)), tree.get)
    except SeriesError:
        context = {line[1:2] for n in set(numbers) - left_out for hunk in diffs[n][0].hunks for line in hunk.lines}
        assert context & {b"%d" % number for number in left_out}
        return
    for patch in kept:
        tree = tree.apply(patch)
    assert tree.get("f") == file(set(numbers) - left_out)


def judge(folder, verdict):
    """A command whose status is `verdict`, an expression in the module `c` and the function `has(step)`."""
    code = f"import sys; sys.path[0] = '{folder}'; import demo.core as c; print('noise')\n"
    code += f"has = lambda n: getattr(c, f'step_{{n}}')(0) == 10 * n * n\nsys.exit({verdict})"
    return ["--", sys.executable, "-S", "-c", code]


@pytest.mark.parametrize("step", [1, 7])
def test_bisect_names_the_patch_and_restores_an_install(four, step):
    site = four.install()
    four.run("apply --without s1 --site", site)
    before = snapshot(site)
    out = four.run("bisect --json --site", site, *judge(site, f"has({step})")).out
    assert json.loads(out)["first_bad"] == f"demo/s{step}.patch"
    assert snapshot(site) == before


@pytest.mark.parametrize("start", [None, "push 1", "apply --without s3"])
def test_bisect_restores_the_vendor_folder(four, start):
    if start:
        four.run(start)
        four.edit("LIMIT = 1", "LIMIT = 9", "demo/util.py")
    before = snapshot(four.root, without=(".stats.",))
    assert four.run("bisect img", *judge("vendor/img", "has(5)")).out == "demo/s5.patch is the first bad patch\n"
    assert snapshot(four.root, without=(".stats.",)) == before


def test_bisect_reads_statuses_as_git_does(four):
    site = four.install()

    def refusal(verdict):
        return four.refused("bisect --site", site, *judge(site, verdict))

    skipping = four.run("bisect --site", site, *judge(site, "has(5) or 125 * has(3)"), status=1)
    assert skipping.out.split()[-3:] == ["of:", "demo/s3.patch", "demo/s5.patch"]
    assert "no patch is to blame" in refusal("0")
    assert "with no patch applied too" in refusal("1")
    assert "exited with 200" in refusal("has(7) or 200 * has(1)")
    assert "could be tested" in refusal("has(1) or 125")
    assert "cannot run" in four.refused("bisect --site", site, "--", "./nothing")
    four.refused("bisect img true", status=2)
    assert four.run("bisect --site", site, "--", "sh", "-c", "kill $PPID; exec sleep 5", status=130)
    assert (site / "demo/core.py").read_text() == DEMO["demo/core.py"]


@pytest.mark.parametrize("patched", [True, False])
def test_bisect_keeps_an_edit_that_is_made_to_the_install_meanwhile(demo, patched):
    site = demo.install()
    edit = f"grep -q 'LIMIT = {1 + patched}' {site}/demo/util.py && echo '# mine' >> {site}/demo/util.py; exit 1"
    assert "edited while" in demo.run("bisect --site", site, "--", "sh", "-c", edit, status=1).err
    assert (site / "demo/util.py").read_text().endswith("# mine\n")
