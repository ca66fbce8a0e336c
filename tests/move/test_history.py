"""`--history`: upstream's commits on each conflict."""

import shutil

import pytest

from support.project import CORE, DEMO, replacing, tool, write

MOVE = "refresh --quick --to demo==2.0"
NEW_CORE = CORE.replace("y = x + 2\n", "y = abs(x)\n").replace("x + 7", "x + 70")
SUBJECT = "Use <b>abs</b> ``` \x1b[31m (#12)"


def commit(upstream, subject, core=None):
    if core is not None:
        write(upstream / "python/demo/core.py", core)
    tool("git", "add", "-A", cwd=upstream)
    tool("git", "commit", "-qm", subject, cwd=upstream)


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    """Its package lies in python/. The work of #11 is replaced by a merge, which hides it from git's line log."""
    folder = tmp_path_factory.mktemp("history") / "demo"
    tool("git", "init", "-qb", "main", folder)
    commit(folder, "Begin (#1)", CORE)
    tool("git", "tag", "v1.0", cwd=folder)
    commit(folder, "Negate (#11)", CORE.replace("y = x + 2\n", "y = -x\n"))
    tool("git", "checkout", "-qb", "side", "v1.0", cwd=folder)
    commit(folder, SUBJECT, CORE.replace("y = x + 2\n", "y = abs(x)\n"))
    tool("git", "merge", "-q", "-s", "ours", "-m", "Join", "main", cwd=folder)
    commit(folder, "Change another step (#13)", NEW_CORE)
    tool("git", "tag", "v2.0", cwd=folder)
    return folder


@pytest.fixture
def moving(demo):
    demo.index.publish("demo", "2.0", DEMO | {"demo/core.py": NEW_CORE})
    return demo


def numbers(report):
    (conflict,) = report["patches"][0]["conflicts"]
    return sorted(x["pull_request"] for x in conflict["commits"])


def with_header(project, header):
    write(project.root / "patches/demo/one.patch", f"Subject: One\n{header}\n\n" + replacing("x + 2", "x + 20"))


def test_a_conflict_names_the_commits_that_changed_its_lines(moving, upstream):
    moving.run("pin add demo==1.0 --history", upstream.as_uri())
    assert numbers(moving.json(MOVE, "--dry-run", status=3)) == [11, 12]
    text = moving.run(MOVE, "--dry-run", status=3).out
    assert "Negate (#11)" in text and "#13" not in text and "\x1b" not in text
    fenced = moving.run(MOVE, "--markdown", status=3).out.split("\n````\n")[1]
    assert "Use <b>abs</b> ```" in fenced


def test_the_pin_keeps_the_history_of_a_move(moving, upstream):
    moving.run(MOVE, status=3)
    assert numbers(moving.json(MOVE, "--history", upstream.as_uri(), status=3)) == [11, 12]
    moving.run("resolve --take patch")
    moving.run("refresh --continue")
    assert f'history = "{upstream.as_uri()}"' in moving.read("vendor-pins.toml")


@pytest.mark.parametrize(
    ("header", "is_merged"),
    [
        ("Forwarded: https://example.invalid/org/demo/pull/13", True),
        ("Origin: upstream, #13", True),
        ("Origin: https://example.invalid/org/other/pull/13", False),
        ("Forwarded: https://example.invalid/org/demo/pull/1", False),
    ],
)
def test_a_merged_pull_request_is_said_first(moving, upstream, header, is_merged):
    with_header(moving, header)
    lines = moving.run(MOVE, "--dry-run", "--history", upstream.as_uri(), status=3).out.splitlines()
    assert lines[2].strip().startswith("upstream merged #13") == is_merged


def test_a_renamed_file_is_followed_and_a_git_pin_has_its_own_history(project, upstream, tmp_path):
    own = shutil.copytree(upstream, tmp_path / "demo")
    tool("git", "mv", "python/demo/core.py", "python/demo/steps.py", cwd=own)
    commit(own, "Rename (#14)")
    project.run("pin add", f"demo @ git+{own.as_uri()}@v1.0#subdirectory=python")
    project.add("demo/one.patch", replacing("x + 2", "x + 20"))
    report = project.json("refresh --quick --to", f"demo @ git+{own.as_uri()}@side#subdirectory=python", status=3)
    assert numbers(report) == [11, 12, 14]


def test_a_release_without_a_tag_is_only_noted(moving, upstream):
    moving.index.publish("demo", "3.0", DEMO | {"demo/core.py": NEW_CORE})
    report = moving.json("refresh --quick --to demo==3.0 --history", upstream.as_uri(), status=3)
    assert report["notes"] == ["the history of demo is left out: demo 3.0 has no tag there"]


def test_history_out_of_reach_is_only_noted_and_credentials_are_kept_nowhere(moving):
    url = moving.index.url.replace("://", "://me:hunter2@").rstrip("/") + "/absent.git"
    done = moving.run(MOVE, "--history", url, status=3)
    assert "the history of demo is left out" in done.out and "hunter2" not in done.out + done.err
    moving.run("resolve --take patch")
    moving.run("refresh --continue")
    assert "absent.git" in moving.read("vendor-pins.toml")
    assert not [x for x in moving.root.parent.rglob("*") if x.is_file() and b"hunter2" in x.read_bytes()]


def test_offline_asks_no_server(moving):
    wheel = next(name for name in moving.index.files if "2.0" in name)
    write(moving.root.parent / wheel, moving.index.files[wheel])
    moving.run("vendor")
    moving.index.requests.clear()
    url = moving.index.url.rstrip("/") + "/demo.git"
    done = moving.run("--offline refresh --quick --to", f"demo @ file:../{wheel}", "--history", url, status=3)
    assert "the history of demo is left out" in done.out and not moving.index.requests


@pytest.mark.parametrize("url", ["ext::touch {ran}", "--upload-pack=touch {ran}", "ssh://-oProxyCommand=true/x"])
def test_a_url_is_never_a_command_or_an_option(moving, tmp_path, url):
    url = url.format(ran=tmp_path / "ran")
    moving.refused("pin add demo==1.0", f"--history={url}", status=2)
    pins = moving.read("vendor-pins.toml").replace('version = "1.0"', f'version = "1.0"\nhistory = "{url}"')
    write(moving.root / "vendor-pins.toml", pins)
    assert "is not the plain URL of a git repository" in moving.run(MOVE, status=3).out
    assert not (tmp_path / "ran").exists()


def test_the_brief_has_the_part_of_each_diff_that_concerns_the_conflict(moving, upstream):
    with_header(moving, "Forwarded: #12")
    moving.run(MOVE, "--history", upstream.as_uri(), status=3)
    page = moving.run("resolve --brief").out
    assert page.index("upstream merged #12") < page.index("## How to answer")
    assert "Negate (#11)\n def step_2(x):\n-    y = x + 2\n+    y = -x\n" in page
    assert "\x1b" not in page
