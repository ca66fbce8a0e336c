"""Patches that prove themselves: the Test-Command field, and `series test`."""

import sys
from xml.etree import ElementTree

import pytest

from support.project import CORE, DEMO, replacing, snapshot, tool, unified, write

ONE = "python -c 'import demo.core as c; assert c.step_2(0) == 40, \"the old sum\"'"
HAS_ONE = "grep -q 'x + 20' $SERIES_TREE/demo/core.py"
HAS_TWO = "grep -q 'LIMIT = 2' $SERIES_TREE/demo/util.py"


def give(project, patch, command):
    path = project.root / "patches/demo" / f"{patch}.patch"
    write(path, f"Subject: {patch}\nTest-Command: {command}\n\n--- " + path.read_text().partition("--- ")[2])


def outcomes(project, flags="", status=0):
    return [row["outcome"] for row in project.json(f"test {flags}", status=status)["patches"]]


def test_a_patch_is_proven_and_nothing_changes(demo):
    demo.run("header one --test-command", ONE)
    demo.run("apply")
    before = snapshot(demo.root)
    result = demo.run("test", cwd=demo.root / "vendor/img/demo")
    assert result.out.splitlines() == [
        "demo/one.patch  proven    without the patch, the command exited with 1: AssertionError: the old sum",
        "demo/two.patch  untested  no Test-Command",
        "1 proven, 1 untested",
    ]
    assert "[1/1] demo/one.patch: proven" in result.err
    assert snapshot(demo.root) == before
    assert not list(demo.root.parent.rglob("series-views-*/*"))


@pytest.mark.parametrize(
    ("command", "outcome", "status"),
    [
        ("test -f vendor-pins.toml", "not-needed", 1),
        ("false", "broken", 1),
        ("exit 77", "skipped", 0),
        ("no-such-program", "broken", 1),
        (f"{HAS_ONE} || exit 77", "skipped", 0),
        (f"{HAS_ONE} || exit 255", "proven", 0),
        (f"{HAS_ONE} || no-such-program", "inconclusive", 1),
        (f"{HAS_ONE} || ./vendor-pins.toml", "inconclusive", 1),
        (f"{HAS_ONE} || kill -KILL $$", "inconclusive", 1),
        (f"{HAS_ONE} || sh -c 'kill -SEGV $$'", "inconclusive", 1),
        (f"{HAS_ONE} || timeout 0.01 sleep 9", "inconclusive", 1),
        (f"{HAS_ONE} || (echo '1 error in 0.1s'; exit 2)", "proven", 0),
        (f"{HAS_ONE} || (echo '== no tests ran in 0.1s =='; echo 'ERROR: x'; exit 4)", "inconclusive", 1),
        (f"{HAS_ONE} || (echo '1 skipped, 1 warning in 0.1s'; exit 5)", "skipped", 0),
        (r"printf 'Ran 2 tests in 0.1s\n\nOK (skipped=2)'", "skipped", 0),
        ("python -I -c pass", "broken", 1),
    ],
)
def test_outcomes(demo, command, outcome, status):
    give(demo, "one", command)
    assert outcomes(demo, "--patch one", status) == [outcome]


def test_running_out_of_time_proves_nothing(demo):
    give(demo, "one", "sleep 60")
    assert "with the patch, the command ran out of time after 0.05 s" in demo.run("test --timeout .05", status=1).out


def test_it_says_when_nothing_ran(demo):
    assert "nothing ran: no patch here has a Test-Command" in demo.run("test").out
    give(demo, "one", "exit 77")
    assert "nothing ran, so nothing is proven: 1 skipped, 1 untested" in demo.run("test").out


def test_a_patch_that_a_later_one_needs_is_tested_on_the_series_up_to_it(demo):
    demo.add("demo/three.patch", replacing("x + 20", "x + 21", text=CORE.replace("x + 2", "x + 20")))
    give(demo, "one", HAS_ONE)
    [row] = demo.json("test --patch one")["patches"]
    assert (row["outcome"], row["later_left_out"]) == ("proven", True)
    assert row["with_later"]["verdict"] == "failed"
    assert "1 of the proven did not pass with the whole series" in demo.run("test").out


def test_a_patch_with_no_diff_yet_takes_a_command(demo):
    demo.run("new demo/empty")
    demo.run("header empty --test-command false")
    assert outcomes(demo, "--patch empty", 1) == ["broken"]


def test_runs_cannot_spoil_each_other(demo):
    untouched = 'test ! -e $SERIES_TREE/junk -a ! -s $SERIES_TREE/demo/__init__.py -a ! -e "$TRITON_CACHE_DIR"'
    spoil = "mkdir -p $SERIES_TREE/junk/x $TRITON_CACHE_DIR; echo x > $SERIES_TREE/demo/__init__.py"
    for name, check in (("one", HAS_ONE), ("two", HAS_TWO)):
        give(demo, name, f"{untouched} || exit 126; {spoil}; {check}")
    assert outcomes(demo) == outcomes(demo, "-j 2") == ["proven", "proven"]


def test_equal_work_is_done_once(demo):
    give(demo, "one", f"echo run >> ../log; {HAS_ONE}")
    write(demo.root / "series/twin", demo.read("series/img"))
    assert outcomes(demo, "--all -j 3 --patch one") == ["proven", "proven"]
    assert demo.read("../log") == "run\n" * 2


def test_no_other_copy_of_the_package_is_imported(demo):
    """One lies in the current folder, and a hook supplies a module, as that of an editable install does."""
    demo.add("demo/new.patch", unified("demo/new.py", "", "NEW = 1\n").replace("a/demo/new.py", "/dev/null"))
    for path, text in {**DEMO, "demo/new.py": ""}.items():
        write(demo.root / path, text)
    write(
        demo.root / "hooks/sitecustomize.py",
        "import sys\nfrom importlib.machinery import PathFinder\n\nclass Hook:\n"
        "    def find_spec(name, *_):\n        return PathFinder.find_spec(name, ['demo'])\n\n"
        "sys.meta_path.append(Hook)\nsys.hooked = True\n",
    )
    demo.env["PYTHONPATH"] = str(demo.root / "hooks")
    give(demo, "one", ONE)
    give(demo, "new", "python -c 'import sys, demo.new; assert sys.hooked'")
    assert outcomes(demo) == ["proven", "untested", "proven"]


def test_an_install_is_seen_through_views(demo):
    site = demo.install()
    write(site / "built.py", "")
    give(demo, "one", f"{HAS_ONE} && python -c 'import built'")
    give(demo, "two", "python -c 'import demo.util as u; assert u.LIMIT == 2'")
    demo.run("apply --site", site)
    before = snapshot(site)
    assert outcomes(demo, f"--site {site}") == ["proven", "proven"]
    assert snapshot(site) == before
    other = demo.install(demo.index.publish("demo", "2.0", DEMO), name="other")
    assert "demo 2.0 is installed" in demo.refused("test --site", other)


def test_the_only_patch_is_taken_out_of_an_install_that_has_it(demo):
    write(demo.root / "series/img", "demo/one.patch\n")
    give(demo, "one", ONE)
    demo.run("apply --site", site := demo.install())
    assert outcomes(demo, f"--site {site}") == ["proven"]


def test_an_outer_view_does_not_supply_the_package(demo):
    give(demo, "one", ONE)
    assert "1 proven" in demo.run("run --site", demo.install(), "--", "series", "test").out


def test_python_in_a_command_is_the_one_that_was_named(demo, tmp_path):
    tool(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    demo.install(name=next((tmp_path / "env").glob("lib/*/site-packages")))
    give(demo, "one", f"python3 -c 'import sys; assert sys.prefix.endswith(\"/env\")' && {ONE}")
    assert outcomes(demo, "--python ../env/bin/python") == ["proven", "untested"]


def test_failures_are_shown_as_text_in_every_form(demo):
    give(demo, "one", r"printf '<b>|``` \033[31m\n'; false")
    give(demo, "two", HAS_TWO)
    assert "\n  <b>|``` \\x1b[31m\n" in demo.run("test --junit out/tests.xml", status=1).out
    markdown = demo.run("test --markdown", status=1).out
    assert "| `img` | `demo/one.patch` | broken |" in markdown and "\n````\n$ printf" in markdown
    [suite] = ElementTree.parse(demo.root / "out/tests.xml").getroot()
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("2", "1", "0")
    assert "<b>|" in suite.find("testcase[@name='demo/one.patch']/failure").text


def test_header_sets_the_command_as_it_is_typed(demo):
    before = demo.read("patches/demo/one.patch")
    demo.run("header one --test-command false")
    demo.run("header one --test-command", "test 'a  b' != 'a b'")
    assert demo.run("header one").out == "Subject: One\nTest-Command: test 'a  b' != 'a b'\n\n"
    assert outcomes(demo, "--patch one", 1) == ["not-needed"]
    assert "stands twice" in demo.refused("header -a one", stdin=b"Test-Command: true\n")
    assert "one line" in demo.refused("header one --test-command", "a\nb", status=2)
    demo.run("header one --test-command", "")
    assert demo.read("patches/demo/one.patch") == before


def test_two_commands_in_one_header_are_refused(demo):
    give(demo, "one", "true\nTest-Command: false")
    for command in ("test", "check --quick"):
        assert "Test-Command stands twice" in demo.refused(command)


def test_a_command_may_be_folded_and_saved_on_windows(demo):
    header = f"\ufefftest-command: true && \\\r\n  {HAS_ONE} \r\n\r\n"
    write(demo.root / "patches/demo/one.patch", header + replacing("x + 2", "x + 20"))
    assert outcomes(demo) == ["proven", "untested"]


def test_bad_arguments_are_refused(demo):
    for flags in ("img --all", "-j 0", "--timeout 0"):
        demo.refused(f"test {flags}", status=2)
    assert "no patch in img named onee" in demo.refused("test --patch onee")


FOREIGN = "Subject: Theirs\nTest-Command: touch ../ran;\n  false\n\n"


@pytest.mark.parametrize(
    "text",
    [
        FOREIGN + replacing("x + 5", "x + 50"),
        "\ufeffTEST-COMMAND: touch ../ran\r\n\r\n" + replacing("x + 5", "x + 50"),
        "Subject: First\n\n" + replacing("x + 5", "x + 50") + FOREIGN + replacing("x + 7", "x + 70"),
    ],
    ids=["plain", "windows", "second commit"],
)
def test_import_quotes_out_a_foreign_command(demo, text):
    write(demo.root / "theirs.diff", text)
    assert "quoted out its Test-Command" in demo.run("import theirs.diff --into img").err
    assert "> test-command: touch ../ran" in demo.read("patches/demo/theirs.patch").lower()
    assert outcomes(demo) == ["untested"] * 3


def test_a_merged_import_is_quoted_too(demo):
    write(demo.root / "theirs.diff", FOREIGN + replacing("x + 2", "x + 200"))
    assert "quoted out" in demo.run("import theirs.diff --into img --from demo==1.0 --merge", status=3).err
    demo.run("resolve --take patch")
    demo.run("refresh --continue")
    assert outcomes(demo) == ["untested"] * 3


def test_our_own_command_survives_a_new_revision_and_sharing_but_not_a_mail(demo):
    give(demo, "one", HAS_ONE)
    write(demo.root / "theirs.diff", FOREIGN + replacing("x + 2", "x + 200"))
    demo.run("import theirs.diff --replace one")
    demo.run("import patches/demo/one.patch --into copy --name again")
    assert [row["command"] for row in demo.json("test --all")["patches"]] == [HAS_ONE, HAS_ONE, None]
    demo.run("export copy --format mbox -o mail.mbox")
    assert "Test-Command" not in demo.read("mail.mbox").partition("\n---\n")[0]
    assert "quoted out" in demo.run("import mail.mbox --into mailed").err
    assert outcomes(demo, "mailed") == ["untested"]


def test_capture_quotes_out_a_command_in_the_script(demo):
    write(demo.root / "fix.sh", '# Fix it\n# Test-Command: touch ../ran\necho "X = 1" >> "$1/demo/__init__.py"\n')
    assert "quoted out" in demo.run("capture --into img --name fix -- sh fix.sh {site}").err
    assert outcomes(demo) == ["untested"] * 3


def test_review_leads_with_a_new_or_changed_command_and_no_other_command_runs_it(demo):
    give(demo, "one", "touch '../ran x'")
    give(demo, "two", "touch ../ran")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        tool("git", *command, cwd=demo.root)
    give(demo, "one", "touch '../ran  x'")
    assert demo.run("review").out.splitlines()[:3] == [
        "NEW OR CHANGED Test-Command in demo/one.patch, which `series test` will run:",
        "  touch '../ran  x'",
        "",
    ]
    assert "\n```\ntouch '../ran  x'\n```\n" in demo.run("review --markdown").out
    demo.index.publish("demo", "2.0", DEMO)
    for command in ("apply", "check --quick", "refresh --quick --to demo==2.0"):
        demo.run(command)
    assert not list(demo.root.parent.glob("ran*"))
