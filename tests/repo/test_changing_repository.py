"""git and the user change the repository beneath a vendor folder, between commands and during them."""

import re

import pytest

from patchseries.apply.apply import apply
from patchseries.authoring.refresh import refresh
from patchseries.disk.transaction import Transaction
from patchseries.errors import SeriesError
from patchseries.model.patch.parse import parse_patch
from patchseries.model.stack import Stack
from patchseries.model.tree import MemoryTree
from patchseries.repo.landings import hunks_apart, landings
from patchseries.repo.workspace import Workspace
from support.project import CORE, DEMO, replacing, snapshot, tool, unified, write

BLOCK = "    a = 1\n    b = 2\n    c = 3\n    size = 64\n    e = 5\n    f = 6\n    g = 7\n"
TWINS = f"def prefill():\n{BLOCK}\n\ndef decode():\n{BLOCK}"


def in_decode(text, old, new):
    head, _, tail = text.partition("def decode")
    return f"{head}def decode{tail.replace(old, new)}"


def follow_hints(project, message, folder=""):
    """Run the commands of the last hint, as a user would paste them."""
    for command in re.findall(r"`series ([^`]+)`", message.splitlines()[-1]):
        command, _, output = command.partition(" > ")
        result = project.run(command, cwd=project.root / folder)
        if output:
            write(project.root / folder / output, result.out)


@pytest.mark.parametrize("command", ["refresh", "delete", "rename other", "header -r"])
def test_a_top_patch_that_left_the_series_is_not_mistaken_for_the_one_below(demo, command):
    demo.run("apply")
    demo.edit("* 8", "* 80")
    write(demo.root / "series/img", "demo/one.patch\n")
    assert "demo/two.patch is on top in vendor/img, but series/img no longer lists it" in demo.refused(command)


def test_the_hint_keeps_edits_to_a_file_that_changed_beneath_them(demo):
    demo.run("apply")
    demo.edit("* 8", "* 80")
    write(demo.root / "vendor/img/notes.txt", "mine\n")
    write(demo.root / "patches/demo/one.patch", replacing("x + 2", "x + 22"))
    follow_hints(demo, demo.refused("refresh", cwd=demo.root / "vendor/img/demo"), "vendor/img/demo")
    demo.run("apply")
    assert demo.vendored("notes.txt") == "mine\n"
    assert demo.vendored() == CORE.replace("x + 2", "x + 22").replace("* 8", "* 80")


def test_edits_stay_with_their_patch_when_the_series_is_reordered(demo):
    demo.run("apply")
    demo.edit("* 8", "* 80")
    write(demo.root / "series/img", "demo/two.patch\ndemo/one.patch\n")
    follow_hints(demo, demo.refused("refresh"))
    assert "* 80" in demo.read("patches/demo/two.patch")


def test_popping_a_patch_that_left_the_series_leaves_the_one_below(demo):
    demo.run("apply")
    write(demo.root / "series/img", "demo/one.patch\n")
    assert demo.run("pop").out == "popped demo/two.patch\nnow at demo/one.patch\n"
    assert demo.vendored("demo/util.py") == DEMO["demo/util.py"]


def test_a_folder_whose_record_is_gone_does_not_pass_for_popped(demo):
    demo.run("apply")
    (demo.root / "vendor/.series/img.files.json").unlink()
    assert "no record" in demo.refused("pop -a")


def test_hunks_that_reach_a_forced_patch_are_not_erased(demo):
    failing = replacing("x + 2", "x + 200")
    demo.add("demo/three.patch", failing)
    demo.run("push -a -f", status=1)
    write(demo.root / "patches/demo/three.patch", failing + replacing("'util'", "'tools'", "demo/util.py"))
    demo.edit("x + 20", "x + 200")
    assert "changed since it was pushed by force" in demo.refused("refresh")
    assert "+    y = x + 200" in demo.run("diff -z").out


def test_a_rejected_hunk_that_has_come_to_fit_is_not_erased(demo):
    demo.add("demo/three.patch", replacing("x + 22", "x + 200", text=CORE.replace("x + 2", "x + 22")))
    demo.run("push -a -f", status=1)
    write(demo.root / "patches/demo/one.patch", replacing("x + 2", "x + 22"))
    assert "a file beneath demo/three.patch has changed" in demo.refused("refresh")


@pytest.mark.parametrize(
    ("command", "path"),
    [
        (apply, "vendor/img/demo/util.py"),
        (apply, "series/img"),
        (refresh, "patches/demo/one.patch"),
        (refresh, "vendor-pins.toml"),
        (refresh, "series/new-image"),
    ],
)
def test_a_file_saved_while_a_command_runs_stops_it(demo, monkeypatch, command, path):
    demo.run("push")
    if command is refresh:
        demo.edit("* 8", "* 80")
    expected, stage = {}, Transaction.write

    def save_then_stage(*arguments, **options):
        if not expected:
            with (demo.root / path).open("a") as file:
                file.write("# mine\n")
            expected.update(snapshot(demo.root))
        stage(*arguments, **options)

    monkeypatch.setattr(Transaction, "write", save_then_stage)
    with pytest.raises(SeriesError) as refusal:
        command(Workspace(demo.root, index_url=demo.index.url, cache_dir=demo.root.parent / "cache"))
    assert (refusal.value.code, refusal.value.details[0]) == ("changed-meanwhile", path)
    assert snapshot(demo.root) == expected


def share_over(project, own, other):
    """img and other each have a patch of their own on the twins, then one shared patch."""
    project.pin(DEMO | {"demo/twins.py": TWINS})
    for image, text in (("img", own), ("other", other)):
        project.add(f"demo/{image}.patch", unified("demo/twins.py", TWINS, text, 9), image, sync=False)
        project.add("demo/shared.patch", replacing("x + 2", "x + 20"), image, sync=image == "other")
    project.run("apply img")
    write(project.root / "vendor/img/demo/twins.py", in_decode(own, "64", "128"))


def test_a_shared_patch_may_not_land_in_a_twin(project):
    share_over(project, TWINS.replace("b = 2", "b = 20", 1), in_decode(TWINS, "b = 2", "b = 20"))
    assert "would change different code in img and in other" in project.refused("refresh img --force")


def test_a_shared_patch_gets_the_context_that_every_series_needs(project):
    share_over(project, TWINS.replace("b = 2", "b = 20", 1), f"import os\n{TWINS}")
    project.run("refresh img")
    project.run("apply other")
    assert project.vendored("demo/twins.py", "other") == f"import os\n{in_decode(TWINS, '64', '128')}"


def test_deleting_a_patch_may_not_send_a_later_one_to_a_twin(project):
    project.pin({"demo/twins.py": TWINS})
    first = in_decode(TWINS, "b = 2", "b = 20")
    both = first.replace("b = 2\n", "b = 20\n")
    project.add("demo/decode.patch", unified("demo/twins.py", TWINS, first, 9))
    project.add("demo/prefill.patch", unified("demo/twins.py", first, both))
    project.add("demo/size.patch", unified("demo/twins.py", both, in_decode(both, "64", "128")))
    assert "demo/size.patch would change different code" in project.refused("delete decode")


def test_a_failure_says_which_images_of_a_shared_patch_it_touches(demo):
    demo.add("demo/clash.patch", replacing("x + 2", "x + 3"), "other")
    demo.add("demo/one.patch", demo.read("patches/demo/one.patch"), "other")
    for command in ("apply other", "push -a -s other", "check"):
        assert "it fails in other; it applies in img" in demo.run(command, status=1).err


def merge_branches(project, ours, theirs):
    """Each side is a function that changes the repository. Gives the files that git could not merge."""

    def git(line):
        return tool("sh", "-c", line, cwd=project.root)

    git("git init -qb main && git add -A && git commit -qm base && git checkout -qb side")
    theirs()
    git("git add -A && git commit -qm side && git checkout -q main")
    ours()
    git("git add -A && git commit -qm main && (git -c merge.conflictStyle=diff3 merge -qm merge side || true)")
    return git("git diff --name-only --diff-filter=U").split()


@pytest.mark.parametrize(("ours", "theirs", "conflicts"), [("a", "z", []), ("y", "z", ["vendor-pins.toml"])])
def test_branches_that_add_unrelated_patches_merge(project, ours, theirs, conflicts):
    project.pin({f"demo/{name}.py": "A = 1\n" for name in "amyz"})

    def adding(name):
        return lambda: project.add(f"demo/{name}.patch", unified(f"demo/{name}.py", "A = 1\n", "A = 2\n"), name)

    adding("m")()
    assert merge_branches(project, adding(ours), adding(theirs)) == conflicts
    if conflicts:
        assert "series pin sync" in project.refused("apply m")
        project.run("pin sync")
    project.run("check")


def test_pin_sync_leaves_a_conflict_between_versions_to_the_user(demo):
    text = demo.read("vendor-pins.toml")
    both = '<<<<<<< HEAD\nversion = "1.0"\n=======\nversion = "2.0"\n>>>>>>> side\n'
    write(demo.root / "vendor-pins.toml", text.replace('version = "1.0"\n', both))
    assert "outside its files tables" in demo.refused("pin sync")


def test_pin_sync_keeps_the_comments_of_both_branches(demo):
    *head, core, util = demo.read("vendor-pins.toml").splitlines(True)
    both = f"<<<<<<< HEAD\n# shared\n# ours\n{core}=======\n# shared\n{util[:-1]}  # theirs\n>>>>>>> side\n"
    write(demo.root / "vendor-pins.toml", "".join([*head, both]))
    demo.run("pin sync")
    assert [demo.read("vendor-pins.toml").count(x) for x in ("# shared", "# ours", "# theirs", core, util)] == [1] * 5


def test_pin_sync_sorts_a_table_and_keeps_its_comments(demo):
    *head, core, util = demo.read("vendor-pins.toml").splitlines(True)
    write(demo.root / "vendor-pins.toml", "".join([*head, "# limits\n", util, core]).replace("\n", "\r\n"))
    assert demo.json("pin sync") == {"changed": ["demo"]}
    assert demo.read("vendor-pins.toml") == "".join([*head, core, "# limits\n", util]).replace("\n", "\r\n")


def test_a_patch_that_was_shared_by_hand_is_not_applied_to_a_twin(project):
    own = TWINS.replace("b = 2", "b = 20", 1)
    project.pin({"demo/twins.py": TWINS})
    for image, text in (("img", own), ("other", in_decode(TWINS, "b = 2", "b = 20"))):
        project.add(f"demo/{image}.patch", unified("demo/twins.py", TWINS, text, 9), image, sync=False)
        size = unified("demo/twins.py", own, in_decode(own, "64", "128"))
        project.add("demo/size.patch", size, image, sync=image == "other")
    for command in ("apply other", "push -a -s other", "export other --format pyz -o x.pyz"):
        assert "would change different code" in project.refused(command)
    project.run("apply img")
    site = project.install()
    project.clear_cache()
    assert "would change different code" in project.refused("apply other --offline --site", site)
    project.run("apply img --offline --site", site)


def test_a_patch_that_a_symlink_shares_between_two_pins_may_be_off_its_line(demo):
    demo.index.publish("demo", "2.0", DEMO | {"demo/core.py": "\n" * 9 + CORE})
    demo.run("pin add demo==2.0 --as next")
    write(demo.root / "series/other", "next/one.patch\n")
    (demo.root / "patches/next").mkdir(exist_ok=True)
    (demo.root / "patches/next/one.patch").symlink_to("../demo/one.patch")
    demo.run("apply other")


def test_refresh_drops_a_rejected_hunk_only_by_force(demo):
    stale = CORE.replace("x + 8", "x + 88")
    demo.add("demo/three.patch", unified("demo/core.py", stale, stale.replace("x + 2", "x + 3").replace("88", "89")))
    demo.run("push -a -f", status=1)
    assert demo.refused("refresh").count("the hunk for line") == 2
    demo.edit("x + 20", "x + 30")
    assert demo.refused("refresh").count("the hunk for line") == 1
    assert "dropped" in demo.run("refresh --force").err


def test_twins_in_a_file_that_each_series_creates_are_told_apart():
    stack = Stack.pristine({"demo": None}, {"demo": MemoryTree({})})
    own = TWINS.replace("b = 2", "b = 20", 1)
    size = parse_patch("demo/size", unified("t.py", own, in_decode(own, "64", "128")).encode())

    def landing(name, text):
        return [*landings(stack, [parse_patch(name, unified("t.py", "", text).encode()), size])][-1]

    home = landing("demo/home", own)
    assert hunks_apart(home, landing("demo/shifted", f"import os\n{own}")) == []
    assert hunks_apart(home, landing("demo/swapped", in_decode(TWINS, "b = 2", "b = 20"))) == [0]
