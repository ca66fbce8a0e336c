"""Commits and folders."""

import pytest

from support.project import CORE, DEMO, replacing, snapshot, tool, unified, write


def lay_out(folder, files):
    for path, text in files.items():
        write(folder / path, text)
    return folder


@pytest.fixture
def upstream(tmp_path):
    folder = lay_out(tmp_path / "up stream", {f"python/{path}": text for path, text in DEMO.items()})
    lay_out(folder, {"csrc/kernel.cu": "int tile = 32;\n", ".gitattributes": "* text eol=crlf\ncsrc export-ignore\n"})
    for command in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "one"], ["tag", "-am", "one", "v1.2"]):
        tool("git", *command, cwd=folder)
    return folder


def test_a_commit_is_the_whole_checkout(project, upstream):
    commit = tool("git", "rev-parse", "HEAD", cwd=upstream).strip()
    pin = project.json("pin add", f"demo @ git+{upstream.as_uri()}@v1.2#subdirectory=python")
    assert (pin["version"], f"@{commit}#subdirectory=python" in pin["source"]) == ("1.2", True)
    project.add(
        "demo/one.patch",
        replacing("x + 2", "x + 20") + unified("csrc/kernel.cu", "int tile = 32;\n", "int tile = 16;\n"),
    )
    write(upstream / "python/demo/core.py", f"# licence\n{CORE}")
    tool("git", "commit", "-qam", "two", cwd=upstream)
    project.clear_cache()
    project.run("apply")
    assert (project.vendored(), project.vendored("csrc/kernel.cu")) == (
        CORE.replace("x + 2", "x + 20"),
        "int tile = 16;\n",
    )
    moved = project.json("refresh --to", f"demo @ git+{upstream.as_uri()}@main#subdirectory=python")
    assert moved["patches"][0]["outcome"] == "shifted"
    project.run("check --offline")
    assert "csrc/kernel.cu" in project.refused("export --format overlay -o ../overlay")
    assert "csrc/kernel.cu" in project.run("export --format pyz -o ../img.pyz").err


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("@nope", "cannot fetch"),
        ("@main#subdirectory=py", "no folder"),
        ("@--upload-pack=x", "not a git"),
        ("#sub=x", "#sub="),
    ],
)
def test_bad_git_sources(project, upstream, ending, said):
    assert said in project.refused("pin add", f"demo @ git+{upstream.as_uri()}{ending}")


@pytest.mark.parametrize("inner", ["", "/python", "/python/demo"])
def test_a_folder_is_pinned_by_its_source_files(project, inner):
    folder = lay_out(project.root / "copied/python", DEMO | {"demo/version.py": "__version__ = '0.6.3+vendor'\n"})
    assert (
        project.json("pin add", f"demo @ file://{project.root}/copied{inner}")["source"] == f"demo @ file:copied{inner}"
    )
    assert "0.6.3+vendor" in project.run("pin list").out
    project.add("demo/one.patch", replacing("x + 2", "x + 20"))
    lay_out(folder, {"demo/__pycache__/core.pyc": "x", "demo/_C.so": "x"})
    project.run("vendor --full")
    project.run("apply")
    assert sorted(snapshot(project.root / "vendor/img")) == sorted([*DEMO, "demo/version.py"])
    write(folder / "demo/util.py", "LIMIT = 9\n")
    project.run("check")
    assert "does not match" in project.refused("vendor --full")
    project.run("refresh --to", f"demo @ file:copied{inner}")
    assert project.vendored("demo/util.py") == "LIMIT = 9\n"


def test_bad_folders(project, tmp_path):
    folder = lay_out(tmp_path / "copied", DEMO)
    assert "not installed" in project.refused("pin add", f"other @ {folder.as_uri()}")
    (folder / "demo/out.py").symlink_to("../../repo/vendor-pins.toml")
    assert "symlinks are left out: demo/out.py" in project.run("pin add", f"demo @ {folder.as_uri()}").err
    assert project.json("vendor")["pins"][0]["files"] == len(DEMO)
