"""Merges that would be valid Python and still wrong, and their near misses. The cases are in three_way_cases.txt."""

import pytest

from patchseries.rebase import pipeline
from rebase.merge_cases import read_cases
from support.carrying import PATH, carried

CASES = read_cases("three_way_cases.txt")


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    assert CASES[name].outcome() == CASES[name].expected


@pytest.mark.parametrize("veto", [*pipeline.VETOES, *pipeline.JOINT_VETOES], ids=lambda veto: veto.__name__)
def test_each_veto_has_a_case_that_would_merge_without_it(veto, monkeypatch):
    for name in ("VETOES", "JOINT_VETOES"):
        monkeypatch.setattr(pipeline, name, [other for other in getattr(pipeline, name) if other is not veto])
    own = (case for case in CASES.values() if f" {veto.__name__}:" in case.expected)
    assert any(not carried(case.base, case.ours, case.theirs).conflicts for case in own)


def test_lines_are_not_added_under_an_if_without_braces():
    base = "void f(int n) {\n  launch_kernel(n, stream);\n  finish_work(n);\n}\n"
    ours = base.replace("  finish_work(n)", "  sync_all(n);\n  finish_work(n, 1)")
    theirs = base.replace("  finish", "  if (n > 1)\n    finish")
    assert carried(*({"demo/run.cu": text} for text in (base, ours, theirs))).conflicts


def test_a_very_long_expression_stops_instead_of_overflowing_the_stack():
    text = "x = {} + {} + " + " + ".join(f"v{n}" for n in range(600)) + "\n"
    assert carried(text.format("a", "z"), text.format("b", "z"), text.format("a", "y")).conflicts


def test_a_message_is_reworded_although_upstream_raises_another_class():
    text = 'def check(major):\n    raise {}(\n        "FP8 needs {}, "\n        "not this one"\n    )\n'
    result = carried(
        text.format("ValueError", "SM90"), text.format("ValueError", "SM12x"), text.format("Unsupported", "SM90")
    )
    assert result.changes[PATH].data.decode() == text.format("Unsupported", "SM12x")


def test_an_edit_follows_no_others_that_went_to_two_files():
    def function(name):
        return f"def {name}(self):\n" + "".join(f"    self.{name}_step_number_{n}()\n" for n in range(3))

    copied, left, right = map(function, ("copied", "left", "right"))
    base = copied + left + right
    theirs = {"demo/left.py": copied + left, "demo/right.py": copied + right}
    (conflict,) = carried(base, base.replace("1()", "1(True)"), theirs).conflicts
    assert conflict.code == "several-places"
