"""`refresh --resolver`: a command settles conflicts, and nothing that it does is trusted."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support.project import CORE, DEMO, replacing, snapshot, tool, unified, write

OURS = CORE.replace("x + 2", "x + 20").replace("x + 7", "x + 70").replace("* 4", "* 40")
THEIRS = CORE.replace("x + 2", "x + 3 - 1").replace("x + 7", "x + 8 - 1")
MOVE = "refresh --quick --to demo==2.0"
SERIES = f"{shlex.quote(sys.executable)} -m patchseries"
TAKE_OURS = "sed -i -e '/^<<<<<<</,/^=======/d' -e '/^>>>>>>>/d' demo/*.py"
TAKE_THEIRS = "sed -i -e '/^|||||||/,/^>>>>>>>/d' -e '/^<<<<<<</d' demo/*.py"
TRIES = "vendor/.series/tries/demo/one.patch"


@pytest.fixture
def moving(project):
    """A patch with two edits that clash with 2.0 and one that does not; then a patch that clashes too."""
    project.pin()
    project.add("demo/one.patch", "Subject: One\n\n" + unified("demo/core.py", CORE, OURS), sync=False)
    project.add("demo/two.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    project.index.publish("demo", "2.0", DEMO | {"demo/core.py": THEIRS, "demo/util.py": "LIMIT = 5\nNAME = 'util'\n"})
    return project


@pytest.fixture
def waiting(moving):
    moving.run(MOVE, status=3)
    return moving


def everything(project):
    return snapshot(project.root, without=(".series/tries", ".series/brief", ".stats.json", "__pycache__"))


def is_running(pid_file):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid_file.read_text().strip()], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_whole_move_is_finished_from_the_briefs(moving):
    reads = 'cmp - "$SERIES_BRIEF" && grep -q \'"patch": "demo/\' "$SERIES_BRIEF_JSON" && echo chatter'
    report = moving.json(MOVE, "--resolver", f"{reads} && {TAKE_OURS}")
    assert report["written"]
    assert [(x["patch"], x["is_settled"], x["dropped"], x["beyond_conflict"]) for x in report["resolver"]] == [
        ("demo/one.patch", True, [], []),
        ("demo/two.patch", True, [], []),
    ]
    assert report["patches"][0]["notes"] == ["resolved by the resolver"]
    moving.run("apply")
    assert (moving.vendored(), moving.vendored("demo/util.py")) == (OURS, "LIMIT = 2\nNAME = 'util'\n")


def test_the_report_begins_with_what_was_dropped_and_touched(waiting):
    answer = THEIRS.replace("3 - 1", "30 - 10")  # rewrites one edit, and drops one that clashed and one that did not
    write(waiting.root.parent / "answer", answer)
    command = "cp ../../../answer demo/core.py; echo 'EXTRA = 1' > demo/__init__.py"
    report = waiting.json("refresh --continue --tries 1 --resolver", command, status=3)
    (work,) = report["resolver"]
    assert [(x["scope"], x["lines"]) for x in work["dropped"]] == [
        ("step_4", ["-    return y * 4", "+    return y * 40"]),
        ("step_7", ["-    y = x + 7", "+    y = x + 70"]),
    ]
    assert ([x["scope"] for x in work["rewritten"]], work["beyond_conflict"]) == (["step_2"], ["demo/__init__.py"])
    assert "+    y = x + 30 - 10\n" in work["diff"]
    assert waiting.run(MOVE, status=3).out.splitlines()[1].startswith("the resolver dropped 2 edits of demo/one.patch")
    waiting.run("resolve --take patch")
    text = waiting.run("refresh --continue --markdown").out
    assert text.index("+    y = x + 70") < text.index("- `demo/__init__.py`") < text.index("| patch |")
    assert "resolved by hand" in text


def test_the_report_lists_upstreams_lines_that_were_taken_out(waiting):
    command = f"{TAKE_OURS}; sed -i 's/x + 70/x + 8 - 1 + 63/' demo/core.py"
    report = waiting.json("refresh --continue --resolver", command)
    assert [[(x["path"], x["lines"]) for x in work["undone_upstream"]] for work in report["resolver"]] == [
        [("demo/core.py", ["-    y = x + 3 - 1"])],
        [("demo/util.py", ["-LIMIT = 5"])],
    ]


@pytest.mark.parametrize("comment", ["# not needed any more", "# y = x + 20"])
def test_a_comment_does_not_stand_in_for_an_edit(waiting, comment):
    command = f"{TAKE_THEIRS}; sed -i 's/^.*x + 3 - 1/    {comment}\\n&/' demo/core.py"
    work = waiting.json("refresh --continue --resolver", command)["resolver"][0]
    assert ([x["scope"] for x in work["dropped"]], work["rewritten"]) == (["step_2", "step_7"], [])


def stacked(project, *changes):
    project.pin()
    for name, change in zip(("one", "two"), changes, strict=True):
        project.add(f"demo/{name}.patch", replacing(*change), sync=False)
    project.index.publish("demo", "2.0", DEMO | {"demo/core.py": THEIRS})


def test_undoing_a_lower_patch_is_reported_as_a_dropped_edit(project):
    stacked(project, ("* 4", "* 40"), ("x + 7", "x + 70"))
    out = project.run(MOVE, "--markdown", "--resolver", f"{TAKE_OURS}; sed -i 's/40/4/' demo/core.py").out
    assert "@@ demo/core.py, undoing the lower patch demo/one.patch\n-    return y * 4\n+    return y * 40\n" in out


def test_laying_out_a_lower_patchs_line_anew_drops_nothing(project):
    stacked(project, ("* 4", "* 40"), ("x + 7", "x + 70"))
    report = project.json(MOVE, "--resolver", f"{TAKE_OURS}; sed -i 's/y . 40/(\\n        &\\n    )/' demo/core.py")
    assert [(x["dropped"], "+        y * 40" in x["diff"]) for x in report["resolver"]] == [([], True)]


def test_a_later_patch_is_not_dropped_because_a_resolver_did_its_work(project):
    stacked(project, ("x + 7", "x + 70"), ("* 4", "* 40"))
    report = project.json(MOVE, "--tries", "1", "--resolver", f"{TAKE_OURS}; sed -i 's/4$/&0/' demo/core.py", status=3)
    assert "makes the changes of demo/two.patch" in report["failed_tries"][0]["reason"]
    project.run("refresh --abort")
    header = "Subject: Three\n\nApplied-Upstream: 3.0\n\n"
    project.add("demo/three.patch", header + replacing("* 1", "* 10"), sync=False)
    project.index.publish("demo", "3.0", DEMO | {"demo/core.py": THEIRS.replace("* 4", "* 40")})
    report = project.json("refresh --quick --to demo==3.0 --resolver", TAKE_OURS)
    assert [x["outcome"] for x in report["patches"]] == ["merged", "upstream", "upstream"]


def test_changed_files_that_no_patch_takes_are_named(moving):
    tool("git", "init", "--quiet", cwd=moving.root)
    write(moving.root / ".gitignore", "vendor/\n*.cuh\n")
    write(moving.root / "series/other", "demo/two.patch\n")
    moving.run("apply other")
    command = f"{TAKE_OURS}; touch demo/new.cuh demo/core.py.orig ../../Dockerfile; echo >> ../other/demo/core.py"
    report = moving.json(MOVE, "img", "--resolver", command)
    assert report["in_no_patch"] == ["Dockerfile", "vendor/img/demo/new.cuh", "vendor/other/demo/core.py"]


def test_a_record_of_a_try_from_another_checkout_is_not_followed(waiting):
    waiting.run("refresh --continue --tries 1 --resolver", "cp ../.series/resolver-try ../../..; false", status=3)
    clone = waiting.root.parent / "clone"
    shutil.copytree(waiting.root, clone)
    shutil.copy(clone.parent / "resolver-try", clone / "vendor/.series")
    write(clone / "series/img", "demo/one.patch\n")
    assert "not written in this checkout" in waiting.refused(MOVE, cwd=clone)
    assert (clone / "series/img").read_text() == "demo/one.patch\n"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (f"{TAKE_OURS}; echo new > demo/new.py; rm demo/util.py; exit 7", "exited with status 7"),
        ("echo '# more' >> demo/core.py", "still has conflict markers"),
        (f"{TAKE_OURS}; echo 'def (' >> demo/core.py", "is not settled yet"),
        (f"{TAKE_OURS}; sed -i 's/x + 20/&  # ty: ignore/' demo/core.py", "silences the type checker"),
        (f"{TAKE_THEIRS}; sed -i 's/40/4/;s/  #.*//' demo/core.py", "nothing is left of the patch"),
        (f"{TAKE_OURS}; : > demo/util.py", "deletes or empties a file"),
        (f"{TAKE_OURS}; rm demo/util.py", "deletes or empties a file"),
        (f"{TAKE_OURS}; sed -i '1a False-Alarm: demo/core.py x' ../../patches/demo/one.patch", "changed files outside"),
        (f"{TAKE_OURS}; rm ../../series/img; touch ../../series/b; echo >> ../../vendor-pins.toml", "files outside"),
        (f"{TAKE_OURS}; echo '{{}}' > ../.series/resolutions.json", "changed files outside"),
        ("rm -r ../../vendor", "changed files outside"),
        ("rm -r demo; ln -s ../../patches demo; exit 1", "exited with status 1"),
        ("rm demo/core.py; mkdir demo/core.py; touch demo/core.py/a.py; chmod +x demo/util.py; nothing", "status 127"),
        (f"{TAKE_OURS}; {SERIES} refresh --skip || {SERIES} refresh --abort", "exited with status 3"),
        (f"{TAKE_OURS}; {SERIES} refresh --continue --accept", "exited with status 3"),
    ],
)
def test_a_failed_try_is_undone(waiting, command, reason):
    waiting.edit("* 1\n", "* 1  # begun by a person\n")
    before = everything(waiting)
    (failed,) = waiting.json("refresh --continue --tries 1 --resolver", command, status=3)["failed_tries"]
    assert reason in failed["reason"]
    assert everything(waiting) == before


def test_the_next_try_is_told_why_and_can_read_the_last(moving):
    second = "sed '/^def (/d' ../.series/tries/demo/one.patch/1/vendor/img/demo/core.py > demo/core.py"
    command = f"if grep -q 'no longer parses'; then {second}; else {TAKE_OURS}; echo 'def (' >> demo/core.py; fi"
    report = moving.json(
        MOVE, "--tries", "2", "--resolver", f"grep -q '^<<<' demo/core.py || exit 1; {command}", status=3
    )
    assert [(x["patch"], x["number"]) for x in report["failed_tries"]] == [
        ("demo/one.patch", 1),
        ("demo/two.patch", 1),
        ("demo/two.patch", 2),
    ]
    assert (report["waiting"]["patch"], moving.vendored()) == ("demo/two.patch", OURS)


def test_a_resolver_may_use_the_commands_that_decide_nothing(waiting):
    waiting.run("resolve --take patch")  # a person's answer is taken as a person's
    command = f"{SERIES} resolve --brief && {SERIES} resolve --take patch"
    report = waiting.json("refresh --continue --resolver", command)
    assert ([x["patch"] for x in report["resolver"]], report["failed_tries"]) == (["demo/two.patch"], [])


def test_a_time_limit_ends_every_process(waiting):
    command = "sleep 60 & echo $! > ../../../child; setsid sleep 60 & echo $! > ../../../daemon; wait"
    report = waiting.json("refresh --continue --tries 1 --resolver-timeout 0.5 --resolver", command, status=3)
    assert "ran out of time" in report["failed_tries"][0]["reason"]
    wait_for(lambda: not any(is_running(waiting.root.parent / name) for name in ("child", "daemon")))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_try_that_is_cut_off_is_never_taken(waiting, stop):
    before, pid_file = everything(waiting), waiting.root.parent / "child"
    command = f"{TAKE_OURS}; echo >> ../../series/img; setsid sleep 60 & echo $! > pid; mv pid ../../../child; wait"
    with subprocess.Popen(
        [sys.executable, "-m", "patchseries", "refresh", "--continue", "--resolver", command],
        cwd=waiting.root,
        env=os.environ | waiting.env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(pid_file.exists)
        process.send_signal(stop)
    if stop == signal.SIGKILL:
        for command in ("resolve --take patch", "check", "export img --format diff -o ../img.diff"):
            assert "cut off" in waiting.refused(command)
        assert "undid a resolver's try" in waiting.run("refresh --continue", status=3).err
    wait_for(lambda: not is_running(pid_file))
    assert everything(waiting) == before
    assert waiting.read(f"{TRIES}/1/vendor/img/demo/core.py") == OURS


@pytest.mark.parametrize("flags", ["--resolver ' '", "--tries 2", "--resolver x --tries 0", "--resolver x --dry-run"])
def test_bad_options_start_nothing(moving, flags):
    moving.refused(f"{MOVE} {flags}", status=2)


def test_a_remembered_answer_is_still_reported_as_a_resolvers(moving):
    command = f"grep -q '^<<<' demo/core.py && {TAKE_THEIRS}"
    (given,) = moving.json(MOVE, "--tries", "1", "--resolver", command, status=3)["resolver"]
    moving.run("refresh --abort")
    report = moving.json(MOVE, status=3)
    assert (report["resolver"], len(given["dropped"])) == ([given], 2)
    assert report["patches"][0]["notes"] == ["reused a resolver's earlier resolution of 2 conflicts"]


def test_a_resolver_mends_what_the_checks_find_and_cannot_accept_it(project):
    util = "class Box:\n    limit = 1\n"
    project.pin(DEMO | {"demo/util.py": util})
    project.add("demo/one.patch", replacing("y = x + 2", "from demo.util import Box\n    y = x + Box().limit"))
    project.index.publish("demo", "2.0", DEMO | {"demo/util.py": util.replace("limit", "most")})
    command = f"{SERIES} refresh --continue --accept; true"
    report = project.json("refresh --to demo==2.0 --tries 1 --resolver", command, status=3)
    assert [(x["kept_in"], "limit" in x["details"][0]) for x in report["failed_tries"]] == [(None, True)]
    (work,) = project.json("refresh --continue --resolver", "sed -i 's/limit.*/most/' demo/core.py")["resolver"]
    assert (work["is_settled"], work["dropped"], work["beyond_conflict"], len(work["rewritten"])) == (True, [], [], 1)
