"""The API gives what the command line prints, refuses bad arguments, and is what docs/reference/api.md says."""

import inspect
import json
import os
import pickle
import re
from pathlib import Path
from typing import get_args
from unittest import mock

import pytest

from patchseries import api
from patchseries.main import root_command
from support import tour
from support.index import Index
from support.interface import describe_commands, result_types
from support.project import CHECKOUT, Project, snapshot

MANUAL = (CHECKOUT / "docs/reference/api.md").read_text()
FUNCTIONS = {name: item for name in api.__all__ if inspect.isfunction(item := getattr(api, name))}
COMMANDS = [name.removeprefix("series ") for name in describe_commands(root_command())]
COMMANDS = [name for name in COMMANDS if name not in ("series", "pin")]
PROSE = {"message", "details", "hints", "notes", "reason", "places", "warnings"}


@pytest.fixture(scope="module")
def toured(tmp_path_factory):
    """By step: the command line's exit status and JSON, and the JSON of the API's result in a twin repository."""
    index, steps, projects = Index(), [*tour.RELEASED, *tour.LATER], []
    wheel = tour.publish(index)
    for home in map(tmp_path_factory.mktemp, ("cli", "api")):
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "SERIES_CACHE_DIR": str(home / "cache")}
        projects.append(Project(home / "repo", env | {"PIP_INDEX_URL": index.url}, index))
        api.init(projects[-1].root)
        tour.set_up(projects[-1], wheel)
    printed = {step.command: tour.printed(projects[0], step) for step in steps}
    with pytest.MonkeyPatch.context() as patch, mock.patch.dict(os.environ, projects[1].env, clear=True):
        patch.chdir(projects[1].root)
        workspace = api.Workspace()
        given = {step.command: returned(projects[1], workspace, step) for step in steps}
    index.shutdown()
    index.server_close()
    return {command: (*printed[command], given[command]) for command in printed}


def returned(project, workspace, step):
    step.before(project)
    try:
        result = step.call(workspace)
        assert api.to_json(pickle.loads(pickle.dumps(result))) == api.to_json(result)
    except api.SeriesError as error:
        result = error
    return tour.portable(project, json.dumps(api.to_json(result)))


def test_to_json_gives_what_each_command_prints(toured):
    for command, (_, printed, given) in toured.items():
        assert printed == ({"aborted": True} if "--abort" in command and given is None else given), command
    refusals = {command: printed["error"]["code"] for command, (_, printed, _) in toured.items() if "error" in printed}
    assert refusals == {"pop -s img": "conflict-waits", "import a.diff b.diff --into img": "not-found"}
    untoured = [name for name in COMMANDS if not any(f"{step} ".startswith(f"{name} ") for step in toured)]
    assert untoured == ["edit", "run"]


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_the_json_of_each_release_still_holds(toured, version):
    then = json.loads((CHECKOUT / f"tests/released/{version}/json.json").read_text())
    assert as_far_as(then, {command: [status, printed] for command, (status, printed, _) in toured.items()}) == then


def as_far_as(then, now, key=None):
    """`now` without the keys that it has gained. Prose may be reworded, and a wheel's bytes depend on zlib."""
    if key in {*PROSE, "sha256"} and type(then) is type(now):
        return then
    if key == "mounts":  # the guard's files have joined them
        return [mount for mount in now if mount in then]
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], now[key], key) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


@pytest.fixture
def workspace(project, tmp_path):
    tour.set_up(project, tour.publish(project.index))
    opened = api.Workspace(project.root, index_url=project.index.url, cache_dir=str(tmp_path / "cache"))
    api.add_pin(opened, "demo==1.0")
    api.import_patches(opened, ["one.diff"], "img")
    return opened


def test_bad_arguments_are_refused(workspace):
    before = snapshot(workspace.root)
    for function, values, keywords, said in [
        (api.export, ("img", "whl", "out"), {}, "no format named whl"),
        (api.move, ([],), {}, "list of sources"),
        (api.vendor, (), {"save": ""}, "is empty"),
        (api.outlook, (), {"newest": 0}, "no release to try"),
        (api.resolve, (), {"take": "ours"}, "names no side"),
        (api.diff, ("img", "one"), {"unsaved": True}, "do not go together"),
        (api.status_installed, (), {"site": "a", "python": "b"}, "different targets"),
        (api.apply_installed, (), {"site": workspace.root, "replace": True, "on_top": True}, "--on-top"),
    ]:
        with pytest.raises(api.UsageError, match=re.escape(said)) as refusal:
            function(workspace, *values, **keywords)
        assert refusal.value.hints
    for name in ("demo/folder/", "not-utf-8-\udcff", "a\0b"):
        with pytest.raises(api.SeriesError, match="cannot name a patch"):
            api.new(workspace, name)
    with pytest.raises(api.SeriesError, match="name of a diff is empty"):
        api.import_patches(workspace, [""], "img")
    assert snapshot(workspace.root) == before


def test_a_result_is_frozen_and_compared_by_every_field(workspace):
    exported = api.export(workspace, "img", "diff", "out.diff")
    assert (exported.image, exported.files) == ("img", ["demo/core.py"])
    assert Path(exported.output).read_bytes() == api.export_text(workspace)
    with pytest.raises(AttributeError):
        exported.image = "other"
    assert api.Conflict("a.py", 1, "why", code="upstream-fixed") != api.Conflict("a.py", 1, "why")


def rows(heading):
    """For each row of the tables under this heading, each cell's words in backticks."""
    section = MANUAL.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    lines = re.findall(r"^\| (`.*) \|$", section, re.MULTILINE)
    return [[re.findall(r"`(.+?)`", cell) for cell in line.split(" | ")] for line in lines]


def test_the_manual_has_each_command_with_its_function_and_result():
    table = rows("Functions")
    for name in COMMANDS:
        assert any(f"{spelled} ".startswith(f"{name} ") for row in table for spelled in row[0]), name
    results = {name: inspect.signature(each).return_annotation for name, each in FUNCTIONS.items() if name != "to_json"}
    assert {name: row[2][0] for row in table for name in row[1]} == results


def test_each_result_is_exported_and_documented():
    kinds = {kind for function in FUNCTIONS.values() for kind in result_types(function)} - {api.SeriesError}
    assert [kind.__name__ for kind in kinds if getattr(api, kind.__name__, None) is not kind] == []
    assert [x for x in (*FUNCTIONS.values(), *kinds) if not x.__doc__ or x.__doc__.startswith(f"{x.__name__}(")] == []
    fields = {kind.__name__: list(kind.__annotations__) for kind in kinds}
    listed = {row[0][0]: [word for word in row[1] if not word[0].isupper()] for row in rows("Results")}
    assert {name: own for name, own in fields.items() if listed.get(name) != own} == {}
    assert listed.keys() == fields.keys()


def test_the_manual_has_each_finding_code():
    assert sorted(code for row in rows("Findings") for code in row[0]) == sorted(get_args(api.FindingCode))


def test_the_manual_has_each_error_code():
    """mypy holds the source to `ErrorCode`."""
    assert sorted(code for row in rows("Error codes") for code in row[0]) == sorted(get_args(api.ErrorCode))
