"""Kills, full disks, locked folders, races and hostile settings lose nothing."""

import os
import shutil
import stat
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest

from support.process import Fault
from support.project import CORE, DEMO, Project, replacing, snapshot, tool, write

NOBODY = 65534
SHIFTED = DEMO | {"demo/core.py": f"# licence\n{CORE}", "demo/util.py": "LIMIT = 2\nNAME = 'util'\n"}
CLASHING = DEMO | {"demo/core.py": CORE.replace("x + 2", "x + 3 - 1")}


def edited(project):
    project.run("push")
    project.edit("* 8", "* 80")
    write(project.root / "vendor/img/demo/new.py", "NEW = 1\n")


def moving(project, files=SHIFTED):
    project.index.publish("demo", "2.0", files)
    project.run("apply")


def resolved(project):
    moving(project, CLASHING)
    project.run("refresh --to demo==2.0", status=3)
    write(project.root / "vendor/img/demo/core.py", CORE.replace("x + 2", "x + 21"))


JOBS = {
    "apply": lambda project: project.clear_cache(),
    "pop": lambda project: project.run("apply"),
    "apply --force": edited,
    "apply --site ../site": lambda project: project.install(),
    "revert": lambda project: project.run("apply"),
    "revert --site ../site": lambda project: project.run("apply --site", project.install()),
    "refresh": edited,
    "refresh --to demo==2.0": moving,
    "refresh --continue": resolved,
    "import ../in.diff --into other": lambda project: write(project.root.parent / "in.diff", replacing("* 8", "* 80")),
}


def state(project):
    return snapshot(project.root.parent, without=("cache/", ".stats.json"))


@pytest.fixture(params=[4, pytest.param(1, marks=pytest.mark.slow)], ids=["some-writes", "every-write"])
def stride(request):
    return request.param


def each_fault(project, command, kind, saved, stride):
    """From the same start each time, run with the fault at the first write, and at every `stride`-th after it."""
    top = project.root.parent
    shutil.copytree(top, saved / "start")
    before = state(project)
    project.run(command)
    after = state(project)
    assert after != before
    for at in count(1, stride):
        for name in os.listdir(top):
            (shutil.rmtree if (top / name).is_dir() else os.unlink)(top / name)
        shutil.copytree(saved / "start", top, dirs_exist_ok=True)
        under = (str(top),) if command == "apply" else (str(project.root), str(top / "site"))
        result = project.run(command, status=None, fault=Fault(kind, at, under))
        if result.status == 0:
            assert at > 3
            assert state(project) == after
            return
        yield result, before, after


@pytest.mark.parametrize("command", JOBS)
def test_after_a_kill_at_any_write_the_same_command_finishes(demo, command, tmp_path_factory, stride):
    JOBS[command](demo)
    for _, _, after in each_fault(demo, command, "kill", tmp_path_factory.mktemp("saved"), stride):
        demo.run(command)
        assert state(demo) == after


@pytest.mark.parametrize("command", JOBS)
def test_a_full_disk_at_any_write_changes_nothing_or_is_finished_later(demo, command, tmp_path_factory, stride):
    JOBS[command](demo)
    for result, before, after in each_fault(demo, command, "full", tmp_path_factory.mktemp("saved"), stride):
        assert (result.status, "No space left" in result.err) == (1, True)
        if state(demo) != before:
            demo.run(command)
            assert state(demo) == after


def test_a_write_that_is_cut_short(demo):
    site = demo.install()
    for command in ("apply", f"apply --site {site}"):
        before = state(demo)
        assert demo.run(command, status=1, fault=Fault("size", 200, "")).status == 1
        assert state(demo) == before


def test_an_edit_made_after_a_kill_is_kept(demo, tmp_path_factory, stride):
    moving(demo)
    for _ in each_fault(demo, "refresh --to demo==2.0", "kill", tmp_path_factory.mktemp("saved"), stride):
        with (demo.root / "vendor/img/demo/core.py").open("a") as file:
            file.write("# mine\n")
        demo.run("check", status=None)
        assert any(b"# mine" in data for data, _ in snapshot(demo.root / "vendor/img").values())


@pytest.fixture
def unprivileged(demo):
    """A copy of the repository and a site that belong to an ordinary user, and a way to run as that user."""
    demo.install()
    user = NOBODY if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        shutil.copytree(demo.root.parent, top, dirs_exist_ok=True)
        for path in (top, *top.rglob("*")) if user else ():
            os.chown(path, user, user)
        yield Project(top / "repo", demo.env | {"SERIES_CACHE_DIR": str(top / "cache")}), user


def test_an_ordinary_user_and_a_read_only_target(unprivileged):
    project, user = unprivileged
    site = project.root.parent / "site"
    for locked in (site / "demo", site / "demo-1.0.dist-info", site):
        locked.chmod(0o555)
        assert "Permission denied" in project.refused("apply --site", site, user=user)
        project.run("status --site", site, status=1, user=user)
        locked.chmod(0o755)
    (site / "demo/core.py").chmod(0o444)
    project.run("apply --site", site, user=user)
    assert stat.S_IMODE((site / "demo/core.py").stat().st_mode) == 0o444
    for folder in (site / "demo", site / "demo-1.0.dist-info", site):
        folder.chmod(0o555)
    project.run("apply --site", site, user=user)  # as `run` does at each start of a read-only container
    project.root.chmod(0o555)
    # The type checker is a program in the environment, which may lie in a folder that is closed to this user.
    is_closed = user and not all(x.stat().st_mode & stat.S_IXOTH for x in Path(sys.prefix, "bin").resolve().parents)
    project.run("check --quick" if is_closed else "check", user=user)
    assert "Permission denied" in project.refused("apply", user=user)


def test_commands_at_once(demo):
    site = demo.install()
    demo.clear_cache()
    for number in range(4):
        write(demo.root.parent / f"{number}.diff", f"--- /dev/null\n+++ b/demo/n{number}.py\n@@ -0,0 +1 @@\n+N = 1\n")
    for commands in (["apply", f"apply --site {site}"] * 3, [f"import ../{n}.diff --into img" for n in range(4)]):
        assert [wait().status for wait in [demo.start(command) for command in commands]] == [0] * len(commands)
    assert len(demo.read("series/img").split()) == 6
    assert snapshot(site / "demo") == snapshot(demo.root / "vendor/img/demo")
    demo.run("check")


def whole_life(project):
    """Gives the files that the user would commit."""
    project.run("init", status=None)
    project.run("pin add demo==1.0")
    project.run("new -s img fix -m 'Café'")
    project.edit("x + 2", "x + 20  # é")
    write(project.root / "vendor/img/demo/né w.py", "NEW = 1\n")
    project.run("refresh")
    tool("git", "add", ".", cwd=project.root)
    tool("git", "commit", "-qm", "fix", cwd=project.root)
    project.run("refresh --to demo==2.0")
    assert project.json("review")["noise_only"] == ["demo/fix.patch"]
    project.run("export --format diff -o all.diff")
    project.run("apply --site", project.install("demo-2.0-py3-none-any.whl"))
    return snapshot(project.root, without=(".git/", ".stats.json"))


def test_hostile_surroundings_change_no_byte(project, tmp_path):
    for version, files in (("1.0", DEMO), ("2.0", SHIFTED)):
        project.index.publish("demo", version, files)
    tool("git", "init", "-q", cwd=project.root)
    expected = whole_life(project)
    settings = "[core]\nautocrlf = true\nquotepath = true\npager = false\n[color]\nui = always\n"
    write(
        tmp_path / "home/.gitconfig",
        settings + "[diff]\nexternal = false\nnoprefix = true\n[user]\nuseConfigOnly = true\n",
    )
    nested = Project(project.root / "a földer" / "with 'quotes'", project.env | {"LC_ALL": "C"}, project.index)
    assert whole_life(nested) == expected


def test_the_installed_command_in_the_c_locale(demo):
    write(demo.root / "patches/demo/one.patch", "Subject: Café\n\n" + replacing("x + 2", "x + 20"))
    env = demo.env | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    series = shutil.which("series", path=demo.env["PATH"])
    assert "Caf" in tool(series, "list", "img", cwd=demo.root, env=env)
    tool(series, "apply", cwd=demo.root, env=env)
    write(demo.root / "vendor/img/demo/é.py", "E = 1\n")
    tool(series, "refresh", cwd=demo.root, env=env)
    assert r'"b/demo/\303\251.py"' in demo.read("patches/demo/two.patch")
    demo.run("status")
