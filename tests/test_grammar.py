"""Rules of the command line that hold for every command."""

import json

import pytest

from patchseries.main import COMMANDS
from support.project import replacing, write


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("status --offline=false", "does not take a value"),
        ("top -s img --series other", "more than once"),
        ("-C . top -C .", "more than once"),
        ("pin add demo --as a --as b", "more than once"),
        ("aply", "Did you mean 'apply'"),
    ],
)
def test_wrong_usage(project, command, said):
    assert said in project.refused(command, status=2)


def test_global_options_may_follow_the_command_but_not_steal_a_value(demo):
    demo.run("new -m --offline x -C", demo.root, cwd=demo.root.parent)
    assert demo.run("header").out == "Subject: --offline\n\n"
    demo.clear_cache()
    assert "offline" in demo.refused("pop -a --offline")


@pytest.mark.parametrize(("command", "status", "code"), [("top --nope", 2, "usage"), ("pop", 1, "no-patch-applied")])
def test_a_refusal_under_json_is_json(demo, command, status, code):
    result = demo.run(command, "--json", status=status)
    error = json.loads(result.out)["error"]
    assert error["code"] == code
    assert error["message"] in result.err
    assert error["hints"][0] in result.err


def test_help_lists_each_command_under_its_task(project):
    sections = {text.partition(":\n")[0]: text for text in project.run("--help").out.split("\n\n")}
    for task, names in COMMANDS.items():
        assert all(f"\n  {name} " in sections[task] for name in names)


@pytest.mark.parametrize(
    "command", ["import fix.diff --into img", "capture --into img --overlay patches", "bisect -- true"]
)
def test_a_series_that_does_not_apply_is_refused_with_a_hint(demo, command):
    write(demo.root / "fix.diff", replacing("x + 7", "x + 70"))
    write(demo.root / "patches/demo/one.patch", demo.read("patches/demo/one.patch").replace("* 2", "* 3"))
    assert "does not apply" in demo.refused(command)
