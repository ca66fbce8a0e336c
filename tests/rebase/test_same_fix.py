"""Both sides bring one name into one statement, however far apart the two changes stand."""

import pytest

from support.carrying import carried, text_after

FILLER = "".join(f"        option_{n},\n" for n in range(8))
CALL = "def forward(self, q, k, scale):\n    return attend(\n        {},\n" + FILLER + "        {},\n    )\n"
CONDITION = (
    "def forward(self, q, k, scale):\n    if any([\n        {},\n" + FILLER + "        {},\n    ]):\n        go()\n"
)
LAUNCH = "void forward(float scale) {{\n    attend(\n        {},\n" + FILLER + "        {});\n}}\n"
SUM = "void forward(float scale) {{\n    total =\n        {} +\n" + FILLER.replace(",", " +") + "        {};\n}}\n"
STATEMENTS = [("demo/m.py", CALL), ("demo/m.py", CONDITION), ("demo/m.cu", LAUNCH), ("demo/m.cu", SUM)]


def merge(path, text, ours, theirs, new_path=None):
    return carried({path: text.format("q", "k")}, {path: text.format(*ours)}, {new_path or path: text.format(*theirs)})


@pytest.mark.parametrize(("path", "text"), STATEMENTS, ids=["call", "condition", "launch", "sum"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("q * scale", "k * scale"),
        ("q * SCALE", "k * SCALE"),
        ("q * layer.scale", "k * scale"),
        ("q * scale.item()", "k * scale"),
        ("q * layer.max", "k * layer.max"),
        ("scaled(q)", "scaled(k)"),
        ("q * option_3", "k * option_3"),
    ],
)
def test_one_name_from_both_sides_stops(path, text, ours, theirs):
    (conflict,) = merge(path, text, (ours, "k"), ("q", theirs)).conflicts
    assert conflict.code == "upstream-fixed"


@pytest.mark.parametrize(("path", "text"), STATEMENTS, ids=["call", "condition", "launch", "sum"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("q * scale", "k * bias"),
        ("q.contiguous()", "k.contiguous()"),
        ("q * scale", 'k["scale"]'),
        ("abs(q)", "abs(k)"),
    ],
)
def test_different_fixes_merge(path, text, ours, theirs):
    assert text_after(merge(path, text, (ours, "k"), ("q", theirs)), path) == text.format(ours, theirs)


def test_a_name_in_an_f_string_counts():
    (conflict,) = merge("demo/m.py", CALL, ('f"{scale!r:>4}.{q}"', "k"), ("q", "k * scale")).conflicts
    assert conflict.code == "upstream-fixed"
    assert not merge("demo/m.py", CALL, ('f"{{scale}} scale {q}"', "k"), ("q", "k * scale")).conflicts


def test_an_insertion_stops_also_in_a_file_that_moved():
    result = merge("demo/m.py", CALL, ("q,\n        scale", "k"), ("q", "k * scale"), "demo/moved.py")
    assert [conflict.code for conflict in result.conflicts] == ["upstream-fixed"]


def test_upstream_may_have_made_one_of_our_two_changes():
    both = ("q * scale", "k * scale")
    assert text_after(merge("demo/m.py", CALL, both, ("q", "k * scale")), "demo/m.py") == CALL.format(*both)


def test_statements_in_a_lambda_are_apart():
    text = (
        "void run() {{\n  DISPATCH(type, [&] {{\n    load({});\n"
        + FILLER.replace(",", "();")
        + "    store({});\n  }});\n}}\n"
    )
    result = merge("demo/m.cu", text, ("q, scale", "k"), ("q", "k, scale"))
    assert text_after(result, "demo/m.cu") == text.format("q, scale", "k, scale")
