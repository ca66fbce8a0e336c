"""refresh --to: what becomes of a patch under each thing that upstream can do."""

import textwrap

import pytest

from support.project import CORE, DEMO, replacing, snapshot, unified

LOADER = """\
import json


class Loader:
    def load(self, path, strict=False):
        handle = open_checkpoint(path)
        header = read_header(handle)
        if header.version > SUPPORTED_VERSION:
            raise ValueError("unsupported checkpoint")
        tensors = read_tensors(handle, header)
        verify_checksums(tensors, header)
        return arrange_by_layer(tensors)

    def describe(self):
        return json.dumps({"loader": type(self).__name__})
"""
HELPERS = "from checkpoints import *\n"
LOADER = LOADER.replace("import json\n", f"import json\n{HELPERS}")
GATE, OPEN_GATE = "header.version > SUPPORTED_VERSION:", "header.version > SUPPORTED_VERSION + 1:"
READ, CHECK = "        tensors = read_tensors(handle, header)\n", "        warn_of_legacy_layout(header)\n"
BODY = LOADER[LOADER.index("        handle =") : LOADER.index("\n    def describe")]
FUNCTION = f"{HELPERS}\n\ndef load(path, strict=False):\n{textwrap.indent(textwrap.dedent(BODY), '    ')}"
HOLLOW = LOADER.replace(BODY, "        return delegate(path)\n")
PATH = "demo/loader.py"


def start(project, old, new, upstream, before=None):
    """A patch that turns `old` into `new` in the loader, and a release 2.0 with the `upstream` files."""
    before = DEMO | {PATH: LOADER} | (before or {})
    project.pin(before)
    project.add("demo/fix.patch", "Subject: Fix\n\nWhy.\n\n" + replacing(old, new, PATH, before[PATH]))
    project.index.publish("demo", "2.0", {path: text for path, text in (before | upstream).items() if text is not None})


def outcomes(report):
    return {row["patch"]: row["outcome"] for row in report["patches"]}


def stored(project):
    return snapshot(project.root, without=("vendor/",))


CARRIED = {
    "another file changed": ({"demo/util.py": "LIMIT = 3\n"}, "unchanged", PATH),
    "lines added far above": ({PATH: "# licence\n" + LOADER}, "shifted", PATH),
    "a neighbour changed": ({PATH: LOADER.replace("read_header(handle)", "read_header(handle, 2)")}, "merged", PATH),
    "the method was renamed": ({PATH: LOADER.replace("def load(", "def read(")}, "moved", PATH),
    "the file was renamed": ({PATH: None, "demo/io/loader.py": LOADER}, "moved", "demo/io/loader.py"),
    "moved out and dedented": ({PATH: HOLLOW, "demo/read.py": FUNCTION}, "moved", "demo/read.py"),
    "wrapped in a block": (
        {PATH: LOADER.replace(BODY, "        with lock():\n" + textwrap.indent(BODY, "    "))},
        "moved",
        PATH,
    ),
    "saved with CRLF": ({PATH: LOADER.replace("\n", "\r\n")}, "merged", PATH),
    "a copy was added above": (
        {PATH: LOADER.replace("class Loader:\n", f"class Loader:\n    def peek(self, path):\n{BODY}\n")},
        "shifted merged",
        PATH,
    ),
}


@pytest.mark.parametrize("edit", ["replacement", "insertion"])
@pytest.mark.parametrize("case", CARRIED)
def test_an_edit_follows_its_code(project, case, edit):
    upstream, outcome, path = CARRIED[case]
    start(project, *((GATE, OPEN_GATE) if edit == "replacement" else (READ, CHECK + READ)), upstream)
    report = project.json("refresh --to demo==2.0")
    assert outcomes(report)["demo/fix.patch"] in outcome.split()
    assert report["patches"][0]["diff"] == project.read("patches/demo/fix.patch")
    assert project.read("patches/demo/fix.patch").startswith("Subject: Fix\n\nWhy.\n\n")
    project.run("check")
    project.run("apply")
    text = upstream.get(path, LOADER)
    line = next(line for line in text.splitlines(True) if (GATE if edit == "replacement" else READ.strip()) in line)
    wanted = (
        line.replace(GATE, OPEN_GATE) if edit == "replacement" else line.replace(READ.strip(), CHECK.strip()) + line
    )
    assert project.vendored(path) == wanted.join(text.rsplit(line, 1))


REWORDED = LOADER.replace(GATE, "header.version >= SUPPORTED_VERSION:")
STOPPED = {
    "upstream changed the line": {PATH: REWORDED},
    "the code is gone": {PATH: HOLLOW},
    "the file is gone": {PATH: None},
    "split into twins": {PATH: None, "demo/amd.py": LOADER, "demo/nvidia.py": LOADER.replace("describe", "show")},
    "split, and one half changed the line": {PATH: None, "demo/amd.py": LOADER, "demo/nvidia.py": REWORDED},
    "changed here, the old text kept as legacy": {PATH: f"{REWORDED}\n    def load_legacy(self, path):\n{BODY}"},
    "changed here, the old text kept elsewhere": {PATH: REWORDED, "demo/legacy.py": LOADER},
    "copied for another model, then rewritten here": {
        PATH: LOADER.replace(f"if {GATE}", "if not is_known(header):"),
        "demo/v2/loader.py": LOADER,
    },
    "two copies in one file": {PATH: f"{HOLLOW}\n    def one(self, path):\n{BODY}\n    def two(self, path):\n{BODY}"},
}


@pytest.mark.parametrize("case", STOPPED)
def test_doubt_is_a_conflict_that_changes_nothing(project, case):
    start(project, GATE, OPEN_GATE, STOPPED[case])
    before = stored(project)
    report = project.json("refresh --to demo==2.0 --dry-run", status=3)
    assert [(row["outcome"], row["diff"]) for row in report["patches"]] == [("conflict", None)]
    assert snapshot(project.root) == before
    waiting = project.json("refresh --to demo==2.0", status=3)["waiting"]
    assert stored(project) == before
    assert waiting["files"]
    for path in waiting["files"]:
        assert all(mark in project.vendored(path) for mark in ("<<<<<<< demo 2.0", "||||||| demo 1.0", OPEN_GATE))
    project.run("refresh --abort")
    assert snapshot(project.root) == before


@pytest.mark.parametrize("twin_changed", [False, True])
def test_an_old_twin_does_not_inherit_the_patch(project, twin_changed):
    twin = LOADER.replace("Loader", "Other")
    start(
        project, GATE, OPEN_GATE, {PATH: HOLLOW, "demo/twin.py": twin + "# x\n" * twin_changed}, {"demo/twin.py": twin}
    )
    project.run("refresh --to demo==2.0 --dry-run", status=3)


def test_a_twin_in_the_same_file_does_not_inherit_the_patch(project):
    both = f"{LOADER}\n    def reload(self, path):\n{BODY}"
    start(project, GATE, OPEN_GATE, {PATH: both.replace(BODY, "        return None\n", 1)}, {PATH: both})
    project.run("refresh --to demo==2.0 --dry-run", status=3)


@pytest.mark.parametrize(
    "upstream",
    [
        LOADER.replace(READ, "        header = upgraded(header)\n" + READ),
        LOADER.replace(READ, "        if strict:\n    " + READ),
        LOADER.replace("        return arrange", CHECK + "        return arrange"),
    ],
    ids=["upstream sets what it reads there", "a neighbour is nested anew", "upstream has it a little later"],
)
def test_an_insertion_needs_certain_neighbours(project, upstream):
    start(project, READ, CHECK + READ, {PATH: upstream})
    project.run("refresh --to demo==2.0 --dry-run", status=3)


VERIFY = "        verify_checksums(tensors, header)\n"
EDITS = {
    "replacement": (GATE, OPEN_GATE),
    "insertion": (READ, CHECK + READ),
    "deletion": (VERIFY, ""),
    "wrapping": (VERIFY, f"        if strict:\n    {VERIFY}"),
    "nesting": (
        "        tensors = read_tensors(handle, header)\n" + VERIFY,
        "            tensors = read_tensors(handle, header)\n" + VERIFY,
    ),
    "import": ("import json\n", "import json\nimport os\n"),
}


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_what_upstream_has_is_dropped(project, edit, renamed):
    fixed = "# licence\n" + LOADER.replace(*EDITS[edit]).replace("open_checkpoint", "open_file")
    start(project, *EDITS[edit], {PATH: None, "demo/new.py": fixed} if renamed else {PATH: fixed})
    assert outcomes(project.json("refresh --to demo==2.0")) == {"demo/fix.patch": "upstream"}
    assert project.read("series/img") == ""
    assert not (project.root / "patches/demo/fix.patch").exists()


def test_a_deletion_is_not_taken_for_done_when_the_line_moved(project):
    moved = {
        PATH: LOADER.replace(VERIFY, ""),
        "demo/check.py": f"{HELPERS}def check(tensors, header):\n{VERIFY[4:]}    pass\n",
    }
    start(project, VERIFY, "", moved)
    assert outcomes(project.json("refresh --to demo==2.0 --dry-run", status=None)) != {"demo/fix.patch": "upstream"}


def test_only_the_hunk_that_upstream_has_is_dropped(project):
    project.pin()
    project.add("demo/fix.patch", unified("demo/core.py", CORE, CORE.replace("x + 1", "x + 10").replace("* 7", "* 70")))
    project.index.publish("demo", "2.0", DEMO | {"demo/core.py": CORE.replace("* 7", "* 70")})
    assert "dropped a change" in project.run("refresh --to demo==2.0").out
    assert "+    y = x + 10" in project.read("patches/demo/fix.patch")
    assert "70" not in project.read("patches/demo/fix.patch")


@pytest.mark.parametrize(
    ("added", "upstream", "fault"),
    [
        ("        print(strict)\n", {PATH: LOADER.replace(", strict=False", "").replace(HELPERS, "")}, "'strict'"),
        ("        from demo.core import step_1\n", {"demo/core.py": None}, "module `demo.core`"),
        ("        from .core import step_1\n", {"demo/core.py": "\n"}, "no member `step_1`"),
    ],
)
def test_a_clean_merge_that_breaks_the_code_is_a_conflict(project, added, upstream, fault):
    start(project, READ, added + READ, upstream)
    assert fault in project.run("refresh --to demo==2.0", status=3).out
    assert "<<<<<<<" in project.vendored(PATH)


def test_a_value_and_its_use_are_not_parted(project):
    patched = LOADER.replace("        header =", "        path = resolve(path)\n        header =")
    project.pin(DEMO | {PATH: LOADER})
    project.add(
        "demo/fix.patch", unified(PATH, LOADER, patched.replace("by_layer(tensors)", "by_layer(tensors, path)"))
    )
    split = LOADER.replace(
        READ, f"        return self.rest(path, handle, header)\n\n    def rest(self, path, handle, header):\n{READ}"
    )
    project.index.publish("demo", "2.0", DEMO | {PATH: split})
    assert "sets `path`" in project.run("refresh --to demo==2.0 --dry-run", status=3).out


@pytest.mark.parametrize("chosen", [["nvidia"], ["amd", "nvidia"]])
@pytest.mark.parametrize("again", ["refresh --to demo==2.0", "refresh --continue"])
def test_move_chooses_among_twins(project, chosen, again):
    start(project, GATE, OPEN_GATE, STOPPED["split into twins"])
    out = project.run("refresh --to demo==2.0", status=3).out
    flags = [f"--move {PATH}=demo/{name}.py" for name in chosen]
    assert all(flag in out for flag in flags)
    assert outcomes(project.json(f"{again} {' '.join(flags)}")) == {"demo/fix.patch": "moved"}
    assert [name for name in ("amd", "nvidia") if OPEN_GATE in project.vendored(f"demo/{name}.py")] == chosen
    project.run("status")


def test_move_by_line_chooses_within_a_file(project):
    start(project, GATE, OPEN_GATE, STOPPED["two copies in one file"])
    moves = project.json("refresh --to demo==2.0 --dry-run", status=3)["patches"][0]["conflicts"][0]["moves"]
    project.run("refresh --to demo==2.0 --move", max(moves))
    project.run("apply")
    assert [OPEN_GATE in part for part in project.vendored(PATH).split("def two")] == [False, True]


@pytest.mark.parametrize(
    ("move", "status"), [(f"{PATH}=demo/util.py", 1), ("demo/x.py=demo/y.py", 1), ("nonsense", 2), ("a=../b", 1)]
)
def test_a_move_that_fits_nothing_is_refused(project, move, status):
    start(project, GATE, OPEN_GATE, {})
    assert "--move" in project.refused("refresh --to demo==2.0 --move", move, status=status)


NEW_FILE = "--- /dev/null\n+++ b/demo/io/new.py\n@@ -0,0 +1 @@\n+NEW = 1\n"
DELETION = "--- a/demo/util.py\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-LIMIT = 1\n-NAME = 'util'\n"
MODE = "diff --git a/demo/util.py b/demo/util.py\nold mode 100644\nnew mode 100755\n"
RENAME = "diff --git a/demo/util.py b/demo/tools.py\nrename from demo/util.py\nrename to demo/tools.py\n"
RENAMED = {"demo/util.py": None, "demo/misc.py": DEMO["demo/util.py"]}


@pytest.mark.parametrize(
    ("diff", "upstream", "outcome"),
    [
        (NEW_FILE, {}, "unchanged"),
        (NEW_FILE, {"demo/io/new.py": "NEW = 1\n"}, "upstream"),
        (NEW_FILE, {"demo/io/new.py": "NEW = 2\n"}, "conflict"),
        (NEW_FILE, {"demo/io/old.py": None}, "conflict"),
        (DELETION, {"demo/util.py": None}, "upstream"),
        (DELETION, {"demo/util.py": "LIMIT = 5\n"}, "conflict"),
        (DELETION, RENAMED, "moved"),
        (MODE, {"demo/util.py": "LIMIT = 5\n"}, "unchanged"),
        (MODE, RENAMED, "moved"),
        (MODE, {"demo/util.py": None}, "conflict"),
        (RENAME, {"demo/util.py": "LIMIT = 5\n"}, "unchanged"),
        (RENAME, RENAMED, "moved"),
        (RENAME, {"demo/util.py": None, "demo/tools.py": "LIMIT = 1\n"}, "upstream"),
        (RENAME, {"demo/tools.py": "OTHER = 1\n"}, "conflict"),
    ],
)
def test_whole_file_changes(project, diff, upstream, outcome):
    files = DEMO | {"demo/io/old.py": "OLD = 1\n"}
    project.pin(files)
    project.add("demo/fix.patch", diff)
    project.index.publish("demo", "2.0", {path: text for path, text in (files | upstream).items() if text is not None})
    report = project.json("refresh --to demo==2.0", status=3 if outcome == "conflict" else 0)
    assert outcomes(report) == {"demo/fix.patch": outcome}
    project.run("check")


BRANCHES = f"""{HELPERS}

def configure(arch, weights):
    tiles = default_tiles(weights)
    if arch == "sm80":
        weights.layout = pack_for_ampere(weights)
    elif arch == "sm90":
        tiles.block_size = 128
        tiles.swizzle_mode = "wide"
        tiles.num_warps = 8
        tiles.num_stages = 4
        tiles.cluster_size = 2
        tiles.persistent = True
        weights.layout = pack_for_hopper(weights)
    register_tiles(tiles)
    return finish_configuration(tiles, weights)


KERNELS = {{
    "dense": configure,
    "sparse": configure,
    "paged": configure,
    "ragged": configure,
    "latent": configure,
}}
"""
HOPPER = BRANCHES[BRANCHES.index('    elif arch == "sm90"') : BRANCHES.index("    register_tiles")]
REGISTER, SCALE = "    register_tiles(tiles)\n", "    weights.scale = weights.scale * factor\n"
GUARD = f'        if {GATE}\n            raise ValueError("unsupported checkpoint")\n'
FIRST = "def first_function(x):\n    return x\n\n\n"
TRAPS = {
    "the branch that it ends is gone": (BRANCHES, REGISTER, f"    {SCALE}{REGISTER}", BRANCHES.replace(HOPPER, "")),
    "its branch was copied, then tuned": (
        BRANCHES,
        "num_stages = 4",
        "num_stages = 3",
        BRANCHES.replace(HOPPER, HOPPER.replace("warps = 8", "warps = 4") + HOPPER.replace("sm90", "sm100")),
    ),
    "upstream adds its statement without its comment": (
        BRANCHES,
        REGISTER,
        f"    # scale them\n{SCALE}{REGISTER}",
        BRANCHES.replace("    return finish", f"{SCALE}    return finish"),
    ),
    "upstream adds its key with another value": (
        BRANCHES,
        '    "dense"',
        '    "mla": configure,\n    "dense"',
        BRANCHES.replace("}\n", '    "mla": None,\n}\n'),
    ),
    "the check that it removes was moved and reworded": (
        LOADER,
        GUARD,
        "",
        LOADER.replace(GUARD, "").replace(
            "        return arr", GUARD.replace("unsupported", "new") + "        return arr"
        ),
    ),
    "the line that it removes was moved and reworded": (
        LOADER,
        VERIFY,
        "",
        LOADER.replace(VERIFY, "") + "\n    def check(self):\n        verify_checksums(self.tensors, self.header)\n",
    ),
    "the function that it decorates is gone": (
        BRANCHES.replace("def conf", f"{FIRST}def conf"),
        "def first",
        "@cache\ndef first",
        BRANCHES,
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_text_that_would_merge_into_the_wrong_meaning(project, trap):
    text, old, new, upstream = TRAPS[trap]
    start(project, old, new, {PATH: upstream}, {PATH: text})
    project.run("refresh --to demo==2.0 --dry-run", status=3)


@pytest.mark.parametrize("bystanders", [0, 300])
def test_a_replaced_line_that_lingers_is_seen_however_many_files_have_it(project, bystanders):
    lenient = "        compare_sizes_only(tensors, header)\n"
    upstream = LOADER.replace(VERIFY, lenient) + f"\n    def check(self, tensors, header):\n{VERIFY}"
    others = {f"demo/a{n}.py": f"# {VERIFY}" for n in range(bystanders)}
    start(project, VERIFY, lenient, {PATH: upstream, **others})
    project.run("refresh --to demo==2.0 --dry-run", status=3)
