"""`refresh --to --test` and `outlook --test`: each patch's Test-Command has a say in the move."""

import shlex
import sys

import pytest

from support.project import unified, write

CALC = "SCALE = 1\n\n\ndef offset():\n    return 0\n\n\ndef size(x):\n    y = x + 1\n    return y * SCALE + offset()\n"
OLD = {"demo/__init__.py": "", "demo/calc.py": CALC, "demo/util.py": "LIMIT = 1\n"}
UNDONE = {"demo/calc.py": CALC.replace("SCALE = 1", "SCALE = 5")}
FIXED = {"demo/calc.py": CALC.replace("x + 1", "2 + x")}
CLASHING = {"demo/calc.py": CALC.replace("x + 1", "1 + x")}
NEW_LIMIT = {"demo/util.py": "LIMIT = 3\n"}


def python(code):
    return f'{shlex.quote(sys.executable)} -c "{code}"'


def asserting(condition):
    return python(f"from demo.calc import *; from demo.util import *; exit(0 if {condition} else f'got {{size(1)}}')")


SIZE_IS_3 = asserting("size(1) == 3")


def add(project, name, old, new, path="demo/calc.py", test=None, more=""):
    header = f"Subject: {name}\n{more}" + (f"Test-Command: {test}\n" if test else "")
    project.add(f"demo/{name}.patch", f"{header}\n{unified(path, OLD[path], OLD[path].replace(old, new))}", sync=False)


def with_fix(project, release, test=SIZE_IS_3, more=""):
    project.pin(OLD)
    project.index.publish("demo", "2.0", OLD | release)
    add(project, "fix", "x + 1", "x + 2", test=test, more=more)


def add_limit(project, test=None):
    add(project, "limit", "1", "2", "demo/util.py", test)


def dry_run(project, *flags, status=0):
    return project.json("refresh --to demo==2.0 --quick --dry-run --test", *flags, status=status)["patches"]


def codes(result):
    return [x["code"] for x in result["findings"]]


def test_a_merge_that_undoes_the_fix_waits_and_goes_on_only_with_test(project, tmp_path):
    log = tmp_path / "runs"
    with_fix(project, UNDONE, f"echo run >> {log}; {SIZE_IS_3}")
    assert "did not run 1 test" in project.run("refresh --to demo==2.0 --quick --dry-run").out
    assert not log.exists()
    result = project.run("refresh --to demo==2.0 --quick --test", status=3)
    assert "[test-failed]" in result.out
    assert "series refresh --test --continue" in result.err
    runs = log.read_text()
    assert "got 15" in project.run("resolve --brief").out
    project.run("resolve --redo fix", status=3)
    for way_on in ("--continue", "--skip", "--continue --resolver true"):
        assert "began with --test" in project.refused(f"refresh {way_on}")
    assert log.read_text() == runs
    assert "got 15" in project.run("refresh --continue --test", status=1).err
    project.edit("y * SCALE", "y", "demo/calc.py")
    assert "its test passes on demo 2.0" in project.run("refresh --continue --test").out
    assert "+    return y + offset()" in project.read("patches/demo/fix.patch")


def test_a_failure_can_be_accepted_and_one_from_before_the_move_is_told(project):
    with_fix(project, NEW_LIMIT, "no-such-program")
    out = project.run("refresh --to demo==2.0 --quick --test --markdown", status=3).out
    assert "it also could not be run (status 127) on demo 1.0 with the series, before the move" in out
    assert "you accepted this" in project.run("refresh --continue --accept --test").out


def test_a_resolvers_answer_must_pass_and_a_failing_one_is_not_remembered(project):
    with_fix(project, CLASHING)
    answer = "sed -i -e '/^<<<<<<</,/^=======/d' -e '/^>>>>>>>/d' -e 's/x + 2/x + {}/' demo/calc.py"
    move = "refresh --to demo==2.0 --quick --test --tries 1 --resolver"
    [failed] = project.json(move, answer.format(7), status=3)["failed_tries"]
    assert "got 8" in failed["details"]
    assert not (project.root / "vendor/.series/resolutions.json").exists()
    assert project.json(move, answer.format(2))["written"]


@pytest.mark.parametrize(
    ("test", "file"), [("sh ./a.sh", "a.sh"), ("cat checks/* | sh", "checks/a.sh"), ("sh conf*", "conftest.py")]
)
def test_a_resolver_may_not_change_the_test(project, test, file):
    with_fix(project, UNDONE, test)
    write(project.root / file, SIZE_IS_3)
    result = project.run("refresh --to demo==2.0 --quick --test --resolver", f"echo true > ../../{file}", status=1)
    assert "a file that a Test-Command may read was changed" in result.err
    assert "2.0" not in project.read("vendor-pins.toml")


def test_an_answer_that_fails_once_it_can_be_judged_is_forgotten(project):
    with_fix(project, CLASHING | NEW_LIMIT, asserting("size(1) == 3 and LIMIT == 2"))
    add_limit(project)
    project.run("refresh --to demo==2.0 --quick --test", status=3)
    project.run("resolve --take patch")
    project.edit("x + 2", "x + 7", "demo/calc.py")
    project.run("refresh --continue --test", status=3)
    project.run("resolve --take patch")
    assert "got 8" in project.run("refresh --continue --test", status=3).out
    project.run("refresh --abort")
    fix, limit = project.json("refresh --to demo==2.0 --quick --dry-run", status=3)["patches"]
    assert (bool(fix["conflicts"]), bool(limit["conflicts"])) == (True, False)


def test_a_flaky_test_is_not_blamed_on_the_next_patch(project, tmp_path):
    once = f"grep -q 'SCALE = 5' $SERIES_TREE/demo/calc.py && grep -q 2 $SERIES_TREE/demo/util.py && mkdir {tmp_path}/x"
    with_fix(project, UNDONE, f"! ({once})")
    add_limit(project)
    fix, limit = dry_run(project, status=3)
    assert "flaky" in fix["conflicts"][0]["places"][0]
    assert not limit["conflicts"]


def test_a_test_that_pytest_skips_on_the_new_release_drops_nothing(project):
    with_fix(project, CLASHING | NEW_LIMIT, f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest test_fix.py")
    skip = "@pytest.mark.skipif(util.LIMIT == 3, reason='')"
    test = f"import pytest\nfrom demo import calc, util\n{skip}\ndef test(): assert calc.size(1) == 3\n"
    write(project.root / "test_fix.py", test)
    [fix] = dry_run(project, status=3)
    assert (fix["outcome"], [x["verdict"] for x in fix["tests"]]) == ("conflict", ["skipped"])


def test_a_conflicting_patch_is_dropped_on_the_evidence_of_both_releases(project):
    with_fix(project, FIXED)
    [fix] = project.json("refresh --to demo==2.0 --quick --test")["patches"]
    assert (fix["outcome"], project.read("series/img")) == ("upstream", "")
    assert {(x["tree"], x["verdict"]) for x in fix["tests"]} >= {
        ("bare demo 1.0", "failed"),
        ("demo 1.0 with the patch", "passed"),
        ("bare demo 2.0", "passed"),
    }


@pytest.mark.parametrize("test", ["true", python("import demo.added"), 'test -e "$SERIES_TREE/demo/added.py" || nope'])
def test_a_test_that_the_patch_did_not_mend_drops_nothing(project, test):
    with_fix(project, CLASHING | {"demo/added.py": ""}, test)
    [fix] = dry_run(project, status=3)
    assert (fix["outcome"], codes(fix)) == ("conflict", ["weak-test"])


def test_a_test_that_only_needs_a_lower_patch_drops_nothing(project):
    project.pin(OLD)
    project.index.publish("demo", "2.0", OLD | CLASHING | {"demo/util.py": "LIMIT = 2\n"})
    add_limit(project)
    add(project, "fix", "x + 1", "x + 2", test=asserting("LIMIT == 2"))
    fix = dry_run(project, status=3)[1]
    assert fix["outcome"] == "conflict"
    assert "it passes on demo 1.0 with the lower patches" in fix["notes"][0]


def test_a_needless_patch_that_merges_is_kept(project):
    with_fix(project, {"demo/calc.py": CALC.replace("return 0", "return 1")}, asserting("size(1) >= 3"))
    [fix] = dry_run(project)
    assert (fix["outcome"], codes(fix)) == ("unchanged", ["no-longer-needed", "test-passed"])


@pytest.mark.parametrize(
    ("release", "test", "outcome"),
    [(FIXED, SIZE_IS_3, "upstream"), (NEW_LIMIT, SIZE_IS_3, "unchanged"), (NEW_LIMIT, "exit 77", "unchanged")],
)
def test_applied_upstream_drops_only_if_the_test_agrees(project, release, test, outcome):
    with_fix(project, release, test, "Applied-Upstream: 2.0\n")
    [fix] = dry_run(project)
    assert (fix["outcome"], codes(fix)[0]) == (outcome, "retired-by-header" if release is FIXED else "header-disputed")


def test_a_patch_whose_lines_upstream_has_must_pass_too(project):
    with_fix(project, {"demo/calc.py": UNDONE["demo/calc.py"].replace("x + 1", "x + 2")})
    assert "upstream seems to have it" in project.run("refresh --to demo==2.0 --quick --test", status=3).out
    assert "got 15" in project.run("resolve --brief").out
    assert project.json("refresh --skip --test")["patches"][0]["outcome"] == "skipped"


@pytest.mark.parametrize(("condition", "outcome"), [("LIMIT == 2", "unchanged"), ("size(1) == 3", "conflict")])
def test_a_test_is_not_blamed_for_a_patch_that_was_left_out(project, condition, outcome):
    with_fix(project, UNDONE | NEW_LIMIT, asserting(condition))
    add_limit(project)
    assert [x["outcome"] for x in dry_run(project, status=3)] == [outcome, "conflict"]


def test_the_later_patch_that_breaks_a_test_is_the_one_that_stops(project):
    with_fix(project, {"demo/calc.py": f"from demo.util import LIMIT\n{CALC}".replace("return 0", "return LIMIT - 1")})
    add_limit(project)
    fix, limit = dry_run(project, status=3)
    assert not fix["conflicts"]
    assert limit["conflicts"][0]["reason"] == "with it, the test of demo/fix.patch fails on demo 2.0"


def test_a_test_that_hangs_is_a_conflict(project):
    with_fix(project, NEW_LIMIT, "sleep 60")
    [fix] = dry_run(project, "--test-timeout", "0.1", status=3)
    assert "ran out of time after 0.1 s" in fix["conflicts"][0]["reason"]


def test_outlook_and_as_far_as_clean_use_the_same_rule(project):
    with_fix(project, FIXED)
    project.index.publish("demo", "3.0", OLD | UNDONE)
    [pin] = project.json("outlook --quick --test")["pins"]
    assert [x["outcomes"]["demo/fix.patch"] for x in pin["releases"]] == ["upstream", "conflict"]
    assert pin["releases"][1]["reasons"] == {"demo/fix.patch": ["test-failed"]}
    assert project.json("refresh --to demo --as-far-as-clean --quick --test")["pins"][0]["new"] == "2.0"


def test_going_on_untested_is_said(project):
    with_fix(project, UNDONE)
    project.run("refresh --to demo==2.0 --quick --test", status=3)
    assert "now goes on untested" in project.run("refresh --to demo==2.0 --quick").err


def test_a_remembered_answer_is_tested_again_and_no_failure_is_accepted_unseen(project):
    with_fix(project, {"demo/calc.py": UNDONE["demo/calc.py"].replace("x + 1", "1 + x")})
    add(project, "limit", "1", "2", "demo/util.py")
    project.index.publish(
        "demo", "3.0", OLD | NEW_LIMIT | {"demo/calc.py": UNDONE["demo/calc.py"].replace("x + 1", "1 + x")}
    )
    project.run("refresh --to demo==3.0 --quick", status=3)
    project.run("resolve --take patch")
    project.run("refresh --continue", status=3)
    project.run("refresh --abort")
    [conflict] = dry_run(project, status=3)[0]["conflicts"]
    assert conflict["code"] == "test-failed"
    project.run("resolve --redo fix")
    project.run("refresh --to demo==2.0 --quick --test", status=3)
    project.run("resolve --take patch")
    assert "got 15" in project.run("refresh --continue --test --accept", status=3).out
    assert project.json("refresh --continue --test --accept")["written"]


def test_a_shared_patch_is_dropped_only_with_proof_in_each_image(project):
    with_fix(project, FIXED, asserting("size(1) == 3 or (LIMIT == 2 and size(1) == 2)"))
    add_limit(project)
    write(project.root / "series/other", "demo/limit.patch\ndemo/fix.patch\n")
    assert [x["outcome"] for x in dry_run(project, status=3)] == ["conflict", "unchanged"]
