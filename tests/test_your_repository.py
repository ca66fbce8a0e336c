"""The manual's recipes for a user's own repository: its workflows, and the pre-commit hook."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from support.project import CHECKOUT, CORE, DEMO, tool, write

MANUAL = "".join(page.read_text() for page in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))))
DOCUMENTS = re.findall(r"^```ya?ml\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
WORKFLOWS = [
    *(text for text in DOCUMENTS if "jobs" in yaml.safe_load(text)),
    *(path.read_text() for path in sorted(CHECKOUT.glob(".github/workflows/*.y*ml"))),
]
BASE = "main-$(touch${IFS}injected)"
"""A valid name for a branch."""
EXPRESSIONS = {"${{ github.token }}": "token", "${{ github.base_ref }}": BASE}
GH = """\
#!/bin/bash
# `pr create` keeps each pull request's body under its branch's name, and `pr list` counts them.
set -eu
verb=$2
if [ "$verb" = setup-git ]; then exit 0; fi
while (($#)); do
  case $1 in --head) pull=$PULLS/${2//\\//-} ;; --body-file) body=$2 ;; esac
  shift
done
test "$GH_TOKEN"
if [ "$verb" = create ]; then test ! -e "$pull" && cp "$body" "$pull"; elif [ -e "$pull" ]; then echo 1; else echo 0; fi
"""


def shell_steps(workflow):
    return [step for job in yaml.safe_load(workflow)["jobs"].values() for step in job["steps"] if "run" in step]


class Forge:
    """A bare remote that holds a repository with a tiny `vllm`, and a runner of workflows on fresh clones of it."""

    def __init__(self, project):
        self.project, self.folder = project, project.root.parent
        self.remote, self.pulls, self.runs = self.folder / "remote.git", self.folder / "pulls", 0
        self.pulls.mkdir()
        for name, script in {"gh": GH, "pipx": "#!/bin/sh\n"}.items():
            write(self.folder / "bin" / name, script)
            (self.folder / "bin" / name).chmod(0o755)
        project.pin(package="vllm")
        project.run("new -s img vllm/fix")
        project.edit("x + 2", "x + 20")
        project.run("refresh")
        tool("git", "init", "-qb", BASE, cwd=project.root)
        self.commit()
        tool("git", "clone", "-q", "--bare", project.root, self.remote)

    def commit(self):
        tool("git", "add", "-A", cwd=self.project.root)
        tool("git", "commit", "-qm", "a change", cwd=self.project.root)

    def git(self, *words):
        return tool("git", *words, cwd=self.remote)

    def branches(self):
        return self.git("for-each-ref", "--format=%(objectname)", "refs/heads/move-pins").split()

    def run(self, name, branch=BASE, resolver=""):
        """Gives whether every step passed, and the job's summary."""
        (workflow,) = (text for text in WORKFLOWS if yaml.safe_load(text)["name"] == name)
        self.runs += 1
        temp = self.folder / f"run-{self.runs}"
        depth = [] if "fetch-depth: 0" in workflow else ["--depth=1"]
        tool("git", "clone", "-q", *depth, "-b", branch, self.remote.as_uri(), temp / "checkout")
        write(temp / "summary", "")
        env = self.project.env | {
            "PATH": f"{self.folder / 'bin'}:{self.project.env['PATH']}",
            "PYTHONPATH": os.pathsep.join(sys.path),
            "PULLS": str(self.pulls),
            "GITHUB_ACTIONS": "true",
            "GITHUB_REF_NAME": branch,
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "RUNNER_TEMP": str(temp),
        }
        values = EXPRESSIONS | {"${{ vars.SERIES_RESOLVER }}": resolver}
        passed = all(
            subprocess.run(
                ["bash", "-ec", step["run"]],
                cwd=temp / "checkout",
                env=env | {key: values[value] for key, value in step.get("env", {}).items()},
            ).returncode
            == 0
            for step in shell_steps(workflow)
        )
        assert not list(temp.rglob("injected"))
        return passed, (temp / "summary").read_text()


@pytest.fixture
def forge(project):
    return Forge(project)


def test_workflows_pass_actionlint_and_put_no_expression_in_a_script():
    assert len(WORKFLOWS) >= 2
    for workflow in WORKFLOWS:
        assert not [step["run"] for step in shell_steps(workflow) if "${{" in step["run"]]
        tool("actionlint", "-", stdin=workflow.encode())


def test_a_pull_request_is_checked_and_reviewed(forge):
    project = forge.project
    project.edit("x + 20", "x + 21")
    project.run("refresh")
    forge.commit()
    tool("git", "push", "-q", forge.remote, "HEAD:refs/heads/good", cwd=project.root)
    passed, summary = forge.run("Check the series", "good")
    assert passed and "+ +    y = x + 21" in summary
    (project.root / "patches/vllm/fix.patch").unlink()
    forge.commit()
    tool("git", "push", "-q", forge.remote, "HEAD:refs/heads/bad", cwd=project.root)
    assert forge.run("Check the series", "bad") == (False, "")


def test_the_schedule_opens_nothing_when_no_pin_can_move(forge):
    passed, summary = forge.run("Move the pins")
    assert passed and "there is no newer release" in summary
    forge.project.index.publish("vllm", "2.0", DEMO | {"demo/core.py": CORE.replace("x + 2", "x + 3 - 1")})
    passed, summary = forge.run("Move the pins")
    assert passed and "; `series refresh --to vllm==2.0 --dry-run --test` shows why" in summary
    assert (forge.branches(), list(forge.pulls.iterdir())) == ([], [])


def test_the_schedule_opens_one_pull_request_for_the_farthest_clean_release(forge):
    forge.project.index.publish("vllm", "2.0", DEMO | {"demo/core.py": f"# $(touch injected)\n{CORE}"})
    forge.project.index.publish("vllm", "3.0", DEMO | {"demo/core.py": CORE.replace("x + 2", "x + 3 - 1")})
    assert forge.run("Move the pins")[0]
    (commit,), (pull,) = forge.branches(), forge.pulls.iterdir()
    assert forge.git("diff", "--name-only", "HEAD", commit).split() == ["patches/vllm/fix.patch", "vendor-pins.toml"]
    assert 'version = "2.0"' in forge.git("show", f"{commit}:vendor-pins.toml")
    assert "| `vllm/fix.patch` | shifted |" in pull.read_text() and "vllm stops at 2.0" in pull.read_text()

    assert forge.run("Move the pins")[0]
    pull.unlink()  # as if the first run had been allowed to push, but not to open a pull request
    assert forge.run("Move the pins")[0]
    assert (forge.branches(), list(forge.pulls.iterdir())) == ([commit], [pull])


def test_the_schedule_uses_a_resolver_and_does_without_one_that_fails(forge):
    forge.project.index.publish("vllm", "2.0", DEMO | {"demo/core.py": f"# licence\n{CORE}"})
    forge.project.index.publish("vllm", "3.0", DEMO | {"demo/core.py": CORE.replace("x + 2", "x + 3 - 1")})
    passed, summary = forge.run("Move the pins", resolver="false")
    (first,) = forge.pulls.iterdir()
    assert passed and "exited with status 1" in summary and "vllm stops at 2.0" in first.read_text()
    assert forge.run("Move the pins", resolver="sed -i '/^<<<<<<</,/^=======/d; /^>>>>>>>/d' demo/core.py")[0]
    (second,) = set(forge.pulls.iterdir()) - {first}
    assert "The resolver settled `vllm/fix.patch`" in second.read_text()


def test_the_manual_names_the_hook_and_the_hook_checks(demo):
    (hook,) = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    (config,) = (config for config in map(yaml.safe_load, DOCUMENTS) if "repos" in config)
    assert config["repos"][0]["hooks"] == [{"id": hook["id"]}]
    command = shlex.join([*shlex.split(hook["entry"].removeprefix("series ")), *hook["args"]])
    demo.run(command)
    (demo.root / "patches/demo/two.patch").unlink()
    error = demo.run(command, status=1).err
    assert "two.patch is missing" in error and "restore it" in error
