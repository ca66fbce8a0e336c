"""What was written against version 0.1.0, or stored by it, still works. released/record.py made the data.

The JSON that it printed is compared in test_api.py, which runs the same commands anyway.
"""

import base64
import hashlib
import json

import pytest

from patchseries import api
from patchseries.main import root_command
from support.interface import describe_api, describe_commands
from support.project import CHECKOUT, CORE, snapshot, write

FILES, INTERFACE = (json.loads((CHECKOUT / f"tests/released/{x}.json").read_text()) for x in ("files", "interface"))


def restore(project, moment):
    for name, encoded in FILES["wheels"].items():
        project.index.files[name] = data = base64.b64decode(encoded)
        project.index.listed[name] = "demo", hashlib.sha256(data).hexdigest()
    for path, text in (FILES["applied"] | FILES[moment]).items():
        if text is not None:
            write(project.root.parent / path, text)


def test_pins_vendor_state_and_receipt_open_unchanged(project):
    restore(project, "applied")
    before = snapshot(project.root.parent, without=("cache", "stats"))
    assert project.json("apply")["files"] == project.json("apply --site ../site")["files"] == []
    assert project.json("pin sync")["changed"] == []
    assert snapshot(project.root.parent, without=("cache", "stats")) == before
    project.run("revert --site ../site --offline")
    assert snapshot(project.root.parent / "site") == snapshot(project.install("demo-1.0-py3-none-any.whl", name="new"))


def test_an_unsaved_edit_in_a_patch_of_free_text_is_kept_and_saved(project):
    restore(project, "unsaved")
    assert project.json("status", status=1)["edited"] == ["demo/core.py"]
    assert project.json("list img")["patches"][2]["subject"] == "Free text, and no diff yet."
    assert "unsaved edits" in project.refused("pop")
    assert "begin it with `Subject: `" in project.refused("export --format pyz -o x.pyz")
    project.run("refresh")
    assert project.read("patches/demo/three.patch").startswith("Free text, and no diff yet.\n")
    assert "\n+    y = x + 70\n" in project.read("patches/demo/three.patch")
    project.run("check --quick")


def test_free_text_in_place_of_an_applied_diff_is_no_draft(project):
    restore(project, "applied")
    write(project.root / "patches/demo/two.patch", "404: Not Found\n")
    assert "no readable diff" in project.refused("refresh")


@pytest.mark.parametrize("way_on", ["--continue", "--skip", "--abort"])
def test_a_waiting_move_goes_on_with_the_answer_that_it_had(project, way_on):
    restore(project, "waiting")
    if way_on == "--continue":
        assert "conflict markers" in project.refused("refresh --continue --quick")
        project.run("resolve --take patch")
    project.run("refresh", way_on)
    project.run("apply")
    moved = "# 2.0\n" + CORE.replace("x + 2", "x + 30 - 1")
    assert project.vendored() == (CORE.replace("x + 2", "x + 20") if way_on == "--abort" else moved)
    assert project.vendored("demo/util.py") == ("LIMIT = 5\n" if way_on == "--skip" else "LIMIT = 2\nNAME = 'util'\n")


def test_every_command_takes_what_it_took():
    today = describe_commands(root_command())
    for name, then in INTERFACE["commands"].items():
        now = today[name]
        for flag, took in then["options"].items():
            takes = now["options"].get(flag)
            is_wider = set(took) <= set(takes) if isinstance(took, list) else (took, takes) == ("one", "many")
            assert takes == took or is_wider, (name, flag)
        assert set(now["needed"]) <= set(then["needed"]), name
        assert now["arguments"][0] <= then["arguments"][0] <= then["arguments"][1] <= now["arguments"][1], name


def test_every_function_takes_and_gives_what_it_did():
    today = describe_api(api)
    for name, then in INTERFACE["api"].items():
        took, takes = then["parameters"], today[name]["parameters"]
        for position, parameter in enumerate(took):
            candidates = takes if parameter.startswith("*") else takes[position : position + 1]
            assert any(parameter in (each, each.partition("=")[0]) for each in candidates), (name, parameter)
        assert all("=" in each for each in takes if each not in took), name
        for result, fields in then.get("results", {}).items():
            assert set(fields.split()) <= set(today[name]["results"][result]), result
