"""The manual's examples work, and its reference and links are current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from patchseries.rebase import pipeline
from support.project import CHECKOUT, tool

PAGES = {path.name: path for path in (CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md")))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.real
@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:console|python)")])
def test_examples(glm, page):
    """Each line shown must begin a line of the output, in order; `...` stands for any text.

    A `diff` block with a file's name after the language is saved under that name first.
    """
    for name, diff in re.findall(r"^```diff (\S+)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL):
        (glm.root / name).write_text(diff)
    if page == "README.md":
        glm.copy_shipped(*os.listdir(CHECKOUT / "series"))
        for name in ("tests/images", "tests/support"):  # for their Test-Commands
            shutil.copytree(CHECKOUT / name, glm.root / name)
        for name in ("pyproject.toml", ".gitignore"):
            shutil.copy(CHECKOUT / name, glm.root)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        tool("git", *command, cwd=glm.root)
    env = glm.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env |= {f"GIT_{who}_{key}": "t@example.invalid" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    folder = glm.root
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        done = subprocess.run(["bash", "-c", command], cwd=folder, env=env, capture_output=True, text=True)
        folder /= command.removeprefix("cd ") if command.startswith("cd ") else ""
        assert done.returncode == int(command.partition("# exits ")[2] or 0), (command, done.stderr)
        printed = iter(done.stdout.splitlines())
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert any(re.match(pattern, each) for each in printed), (command, line, done.stdout)
    for code in blocks(page, "python"):
        assert tool(sys.executable, "-c", code, cwd=glm.root, env=env) == ""


def test_the_command_reference_is_current():
    generated = tool(
        sys.executable, "-c", "import make_reference as m; print(end=m.reference())", cwd=CHECKOUT / "docs"
    )
    assert PAGES["commands.md"].read_text() == generated, "run `python docs/make_reference.py`"


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(path):
    """Each link within the repository, as the file that it leads to and its anchor."""
    targets = [target.partition("#") for target in re.findall(r"\]\((?!https?://)(.*?)\)", prose(path))]
    return [((path.parent / name).resolve() if name else path, anchor) for name, _, anchor in targets]


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", [*PAGES.values(), CHECKOUT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in links(path):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(PAGES["README.md"])}
    assert {path.resolve() for path in (CHECKOUT / "docs").rglob("*.md")} - listed == set()


def test_the_architecture_page_names_every_folder_and_only_real_files():
    source = CHECKOUT / "tool/patchseries"
    named = set(re.findall(r"`([\w./]+(?:/|/\w+\.\w+))`", prose(PAGES["architecture.md"])))
    assert {path for path in named if not (source / path).exists() and not (CHECKOUT / path).exists()} == set()
    assert {f"{path.parent.name}/" for path in source.glob("*/__init__.py")} - named == set()


def test_each_strategy_and_veto_has_a_row():
    listed = (*pipeline.IN_ITS_FILE, *pipeline.ELSEWHERE, *pipeline.VETOES, *pipeline.JOINT_VETOES)
    cells = re.findall(r"^\| (`.*?`) \|", prose(PAGES["how-a-move-works.md"]), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(cells))) == {function.__name__ for function in listed}


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[0].splitlines()[1] in (CHECKOUT / ".ci/run").read_text().splitlines()
