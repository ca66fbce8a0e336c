"""One walk through every command, with each step spelled for the command line and for the API.

`RELEASED` holds the steps that version 0.1.0 could take too. What each release printed is in released/.
"""

import json
import shutil
from collections.abc import Callable
from typing import NamedTuple

from patchseries import api
from support.project import CORE, DEMO, replacing, tool, write

SECOND = DEMO | {"demo/core.py": "# 2.0\n" + CORE.replace("x + 2", "x + 3 - 1"), "demo/util.py": "LIMIT = 5\n"}
SCRIPT = ["sh", "-c", "echo 'MORE = 1' >> {site}/demo/__init__.py"]


class Step(NamedTuple):
    command: str
    call: Callable
    """Takes a workspace."""
    before: Callable = lambda project: None


def publish(index):
    """Gives the file name of the first release."""
    index.publish("demo", "2.0", SECOND)
    index.publish("other", "1.0", {"other/__init__.py": ""})
    return index.publish("demo", "1.0", DEMO)


def set_up(project, wheel):
    project.install(wheel)
    write(project.root / "one.diff", "Subject: One\nOrigin: vendor\n\n" + replacing("x + 2", "x + 20"))
    write(project.root / "overlay/demo/extra.py", "EXTRA = 1\n")


def printed(project, step):
    """The exit status and the JSON of a step on the command line."""
    step.before(project)
    command, dashes, program = step.command.partition(" -- ")
    result = project.run(f"{command} --json{dashes}{program}", status=None)
    return result.status, portable(project, result.out)


def portable(project, text):
    return json.loads(text.replace(str(project.root.parent), "$HOME"))


def _commit(project):
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        tool("git", *command, cwd=project.root)


def _resolve_by_hand(project):
    write(project.root / "vendor/img/demo/core.py", SECOND["demo/core.py"].replace("3 - 1", "30 - 1"))


def _remove_stray_patch(project):
    (project.root / "patches/demo/stray.patch").unlink()


def _edit_install(project):
    shutil.rmtree(project.root.parent / "site")
    write(project.install("demo-2.0-py3-none-any.whl") / "demo/util.py", "LIMIT = 6\n")


RELEASED = [
    Step("pin add demo==1.0", lambda w: api.add_pin(w, "demo==1.0")),
    Step("import one.diff --into img", lambda w: api.import_patches(w, ["one.diff"], "img")),
    Step("apply", lambda w: api.apply(w)),
    Step("new two -m Two", lambda w: api.new(w, "two", message="Two")),
    Step("diff -z", lambda w: api.diff(w, unsaved=True), lambda p: p.edit("= 1", "= 2", "demo/util.py")),
    Step("refresh", lambda w: api.refresh(w)),
    Step("files -a", lambda w: api.files(w, every=True)),
    Step("header", lambda w: api.header(w)),
    Step("pop", lambda w: api.pop(w)),
    Step("top", lambda w: api.position(w)),
    Step("applied", lambda w: api.position(w)),
    Step("unapplied", lambda w: api.position(w)),
    Step("push", lambda w: api.push(w)),
    Step("status", lambda w: api.status(w)),
    Step("list", lambda w: api.list_images(w)),
    Step("list img", lambda w: api.list_patches(w, "img")),
    Step("pin list", lambda w: api.list_pins(w)),
    Step("pin sync", lambda w: api.sync_pins(w)),
    Step("vendor", lambda w: api.vendor(w)),
    Step("apply --site ../site", lambda w: api.apply_installed(w, site="../site")),
    Step("status --site ../site", lambda w: api.status_installed(w, site="../site")),
    Step("revert --site ../site", lambda w: api.revert_installed(w, site="../site")),
    Step(
        "export --format overlay -o ../out --site /lib", lambda w: api.export(w, None, "overlay", "../out", site="/lib")
    ),
    Step("check", lambda w: api.check(w), lambda p: write(p.root / "patches/demo/stray.patch", "")),
    Step("outlook", lambda w: api.outlook(w), _remove_stray_patch),
    Step("refresh --to demo==2.0", lambda w: api.move(w, ["demo==2.0"]), _commit),
    Step("refresh --abort", lambda w: api.abort_move(w)),
    Step("refresh --to demo==2.0 -s img", lambda w: api.move(w, ["demo==2.0"], "img")),
    Step("refresh --continue", lambda w: api.continue_move(w), _resolve_by_hand),
    Step("refresh --skip", lambda w: api.skip_patch(w)),
    Step("review", lambda w: api.review(w)),
    Step("revert", lambda w: api.revert(w)),
    Step("capture --into img --overlay overlay", lambda w: api.capture_overlay(w, "overlay", "img", "overlay")),
    Step(f'capture --into img --name script -- sh -c "{SCRIPT[2]}"', lambda w: api.capture(w, SCRIPT, "img", "script")),
]

LATER = [
    Step("resolve --redo one", lambda w: api.redo(w, "one")),
    Step("rename -P one first", lambda w: api.rename(w, "first", patch="one")),
    Step("delete -r overlay", lambda w: api.delete(w, patch="overlay", remove_file=True)),
    Step("header -r first", lambda w: api.set_header(w, "", patch="first")),
    Step("push -a", lambda w: api.push(w, every=True)),
    Step("add demo/core.py", lambda w: api.add(w, ["demo/core.py"])),
    Step(
        "bisect -- grep -qF 'x + 3 - 1' vendor/img/demo/core.py",
        lambda w: api.bisect(w, None, ["grep", "-qF", "x + 3 - 1", "vendor/img/demo/core.py"]),
    ),
    Step("test", lambda w: api.prove(w)),
    Step("list --matrix", lambda w: api.list_matrix(w)),
    Step("export --all --format diff -o ../diffs", lambda w: api.export_all(w, "diff", "../diffs")),
    Step(
        "capture --into live --site ../site", lambda w: api.capture_installed(w, "live", site="../site"), _edit_install
    ),
    Step("refresh --quick --to demo==1.0", lambda w: api.move(w, ["demo==1.0"], quick=True)),
    Step("resolve --take patch", lambda w: api.resolve(w, take="patch")),
    Step("pop -s img", lambda w: api.pop(w, "img")),
    Step("refresh --abort img", lambda w: api.abort_move(w, images=["img"])),
    Step("pin add other", lambda w: api.add_pin(w, "other")),
    Step("pin rename other spare", lambda w: api.rename_pin(w, "other", "spare")),
    Step("pin remove spare", lambda w: api.remove_pin(w, "spare")),
    Step("import a.diff b.diff --into img", lambda w: api.import_patches(w, ["a.diff", "b.diff"], "img")),
    Step("init -C ../fresh", lambda w: api.init("../fresh")),
]
