"""What was written against an earlier release, or stored by one, still works. released/record.py made the data.

The JSON that it printed is compared in test_api.py, which runs the same commands anyway.
"""

import base64
import dataclasses
import hashlib
import json

import pytest

from patchseries import api
from patchseries.main import root_command
from support.interface import describe_api, describe_commands
from support.project import CHECKOUT, CORE, snapshot, write

each_release = pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])


def recorded(version, name):
    return json.loads((CHECKOUT / f"tests/released/{version}/{name}.json").read_text())


def restore(project, version, moment):
    files = recorded(version, "files")
    for name, encoded in files["wheels"].items():
        project.index.files[name] = data = base64.b64decode(encoded)
        project.index.listed[name] = "demo", hashlib.sha256(data).hexdigest()
    for path, text in (files["applied"] | files[moment]).items():
        if text is not None:
            write(project.root.parent / path, text)


@each_release
def test_pins_vendor_state_and_receipt_open_unchanged(project, version):
    restore(project, version, "applied")
    before = snapshot(project.root.parent, without=("cache", "stats"))
    assert project.json("apply")["files"] == project.json("apply --site ../site")["files"] == []
    assert project.json("pin sync")["changed"] == []
    assert snapshot(project.root.parent, without=("cache", "stats")) == before
    project.run("revert --site ../site --offline")
    assert snapshot(project.root.parent / "site") == snapshot(project.install("demo-1.0-py3-none-any.whl", name="new"))


def test_an_unsaved_edit_in_a_patch_of_free_text_is_kept_and_saved(project):
    restore(project, "0.1.0", "unsaved")
    assert project.json("status", status=1)["edited"] == ["demo/core.py"]
    assert project.json("list img")["patches"][2]["subject"] == "Free text, and no diff yet."
    assert "unsaved edits" in project.refused("pop")
    assert "begin it with `Subject: `" in project.refused("export --format pyz -o x.pyz")
    project.run("refresh")
    assert project.read("patches/demo/three.patch").startswith("Free text, and no diff yet.\n")
    assert "\n+    y = x + 70\n" in project.read("patches/demo/three.patch")
    project.run("check --quick")


def test_free_text_in_place_of_an_applied_diff_is_no_draft(project):
    restore(project, "0.1.0", "applied")
    write(project.root / "patches/demo/two.patch", "404: Not Found\n")
    assert "no readable diff" in project.refused("refresh")


@each_release
@pytest.mark.parametrize("way_on", ["--continue", "--skip", "--abort"])
def test_a_waiting_move_goes_on_with_the_answer_that_it_had(project, version, way_on):
    restore(project, version, "waiting")
    if way_on == "--continue":
        assert "conflict markers" in project.refused("refresh --continue --quick")
        project.run("resolve --take patch")
    project.run("refresh", way_on)
    project.run("apply")
    moved = "# 2.0\n" + CORE.replace("x + 2", "x + 30 - 1")
    assert project.vendored() == (CORE.replace("x + 2", "x + 20") if way_on == "--abort" else moved)
    assert project.vendored("demo/util.py") == ("LIMIT = 5\n" if way_on == "--skip" else "LIMIT = 2\nNAME = 'util'\n")


def test_an_unsaved_edit_is_shown_and_saved(project):
    restore(project, "0.2.0", "unsaved")
    assert "\n+    y = x + 70\n" in project.run("diff -z").out
    assert project.json("refresh")["patch"] == "demo/three.patch"


def test_a_remembered_resolution_is_used_again(project):
    restore(project, "0.2.0", "answered")
    assert project.json("refresh --to demo==2.0 --quick", status=3)["waiting"]["patch"] == "demo/two.patch"
    assert project.vendored() == "# 2.0\n" + CORE.replace("x + 2", "x + 30 - 1")


def test_a_waiting_import_goes_on(project):
    restore(project, "0.2.0", "merging")
    assert [(x["path"], x["has_markers"]) for x in project.json("resolve")["open"]] == [("demo/util.py", True)]
    write(project.root / "vendor/img/demo/util.py", "LIMIT = 6\nNAME = 'util'\n")
    project.run("refresh --continue --quick")
    assert "\n-LIMIT = 2\n+LIMIT = 6\n" in project.read("patches/demo/late.patch")


def test_a_receipt_of_two_series_opens_whole(project):
    restore(project, "0.2.0", "stacked")
    assert project.json("status upper --site ../site")["series"] == [
        {"image": "img", "patches": ["demo/one.patch"], "left_out": ["demo/two.patch"]},
        {"image": "upper", "patches": ["demo/upper.patch"], "left_out": []},
    ]
    project.run("revert img --site ../site --offline")
    assert project.read("../site/demo/core.py") == CORE.replace("x + 7", "x + 70")
    project.run("revert upper --site ../site --offline")
    assert snapshot(project.root.parent / "site") == snapshot(project.install("demo-1.0-py3-none-any.whl", name="new"))


@each_release
def test_every_command_takes_what_it_took(version):
    today = describe_commands(root_command())
    for name, then in recorded(version, "interface")["commands"].items():
        now = today[name]
        for flag, took in then["options"].items():
            takes = now["options"].get(flag)
            is_wider = set(took) <= set(takes) if isinstance(took, list) else (took, takes) == ("one", "many")
            assert takes == took or is_wider, (name, flag)
        assert set(now["needed"]) <= set(then["needed"]), name
        assert now["arguments"][0] <= then["arguments"][0] <= then["arguments"][1] <= now["arguments"][1], name


@each_release
def test_every_function_takes_and_gives_what_it_did(version):
    today = describe_api(api)
    for name, then in recorded(version, "interface")["api"].items():
        if dataclasses.is_dataclass(getattr(api, name)):
            continue  # programs read results, and do not make them
        took, takes = then["parameters"], today[name]["parameters"]
        for position, parameter in enumerate(took):
            candidates = takes if parameter.startswith("*") else takes[position : position + 1]
            assert any(parameter in (each, each.partition("=")[0]) for each in candidates), (name, parameter)
        assert all("=" in each for each in takes if each not in took), name
        for result, fields in then.get("results", {}).items():
            assert set(fields.split()) <= set(today[name]["results"][result].split()), result
