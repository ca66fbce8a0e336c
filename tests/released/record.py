"""Record what a release offered, printed and stored, for test_released.py and test_api.py.

Install its commit, which CHANGELOG.md names, in a virtual environment of its own. Then run this with today's:

    PYTHONPATH=tests python tests/released/record.py VERSION OLD_VENV/bin
"""

import base64
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from support import tour
from support.index import Index
from support.process import Result
from support.project import CORE, Project, replacing, snapshot, write

HERE = Path(__file__).parent
VERSION, OLD_BIN = sys.argv[1], Path(sys.argv[2]).absolute()
IS_FIRST = VERSION == "0.1.0"
DESCRIBE = """
import json, typer
from patchseries import api
from patchseries.cli import main
from support.interface import describe_api, describe_commands
root = main.root_command() if hasattr(main, "root_command") else typer.main.get_command(main.load_commands())
commands = describe_commands(root)
print(json.dumps({"commands": commands, "api": describe_api(api)}))
"""


class OldProject(Project):
    def __init__(self, home, index):
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "SERIES_CACHE_DIR": str(home / "cache")}
        super().__init__(home / "repo", env | {"PIP_INDEX_URL": index.url}, index)
        self.run("init")

    def start(self, command, *more, stdin=""):
        words = [OLD_BIN / "series", *shlex.split(command), *more]
        done = subprocess.run(words, cwd=self.root, env=self.env, input=stdin, capture_output=True, text=True)
        return lambda: Result(done.returncode, done.stdout, done.stderr)


def stored_files(project, wheel):
    """The files at several moments of one history. A later one holds what differs from the first; None is gone."""

    def files():
        found = snapshot(project.root.parent, without=("cache",))
        return {path: data.decode() for path, (data, _) in found.items()}

    project.run("pin add demo==1.0")
    project.add("demo/one.patch", "Subject: One\n\n" + replacing("x + 2", "x + 20"))
    project.add("demo/two.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    project.run("apply --site", project.install(wheel))
    project.run("apply")
    moments = {"applied": (first := files())}

    project.run("new three")
    project.run("header -r", stdin="Free text, and no diff yet.\n")
    project.edit("x + 7", "x + 70")
    moments["unsaved"] = files()

    project.run("delete -r -f")
    project.run("refresh --to demo==2.0", status=3)
    write(project.root / "vendor/img/demo/core.py", "# 2.0\n" + CORE.replace("x + 2", "x + 30 - 1"))
    project.run("refresh --continue", status=3)
    moments["waiting"] = files()
    if not IS_FIRST:
        moments |= later_moments(project, files)
    for name in list(moments)[1:]:
        then = dict.fromkeys(first) | moments[name]
        moments[name] = {path: text for path, text in then.items() if first.get(path) != text}
    return moments


def later_moments(project, files):
    """What only 0.2.0 and later store."""
    project.run("refresh --abort")
    moments = {"answered": files()}

    write(project.root / "late.diff", replacing("LIMIT = 5", "LIMIT = 6", "demo/util.py", "LIMIT = 5\n"))
    project.run("import late.diff --into img --from demo==2.0 --merge", status=3)
    moments["merging"] = files()

    project.run("refresh --abort")
    project.add("demo/upper.patch", replacing("x + 7", "x + 70"), image="upper")
    project.run("apply img --site ../site --without two")
    project.run("apply upper --site ../site --on-top")
    return moments | {"stacked": files()}


def save(name, value):
    (HERE / VERSION).mkdir(exist_ok=True)
    (HERE / VERSION / name).write_text(json.dumps(value, indent=1) + "\n")


def main():
    index = Index()
    wheel = tour.publish(index)
    with tempfile.TemporaryDirectory() as scratch:
        project = OldProject(Path(scratch, "tour"), index)
        tour.set_up(project, wheel)
        steps = tour.RELEASED if IS_FIRST else [*tour.RELEASED, *tour.LATER]
        save("json.json", {step.command: tour.printed(project, step) for step in steps})
        wheels = {name: base64.b64encode(data).decode() for name, data in index.files.items() if "demo" in name}
        save("files.json", {"wheels": wheels, **stored_files(OldProject(Path(scratch, "files"), index), wheel)})
    env = {"PYTHONPATH": str(HERE.parent)}
    save("interface.json", json.loads(subprocess.check_output([OLD_BIN / "python", "-c", DESCRIBE], env=env)))


main()
