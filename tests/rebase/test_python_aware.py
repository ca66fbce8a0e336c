"""The line matcher reads strings, scopes and calls as Python does."""

import textwrap

import pytest

from support.carrying import carried, function, text_after

BODY = "text = read_template(batch.name)\nfields = parse_fields(text)\nvalidate_fields(fields, cache)"
LOOPED = f"for attempt in range(3):\n{textwrap.indent(BODY, '    ')}"


@pytest.mark.parametrize(
    ("added", "looped"),
    [
        (
            """    text = text.strip('\"\"\"')\n    count(text)\n""",
            """        text = text.strip('\"\"\"')\n        count(text)\n""",
        ),
        (
            '    log(\n        """one\n        two\n""",\n    )\n',
            '        log(\n            """one\n        two\n""",\n        )\n',
        ),
        (
            '    def helper():\n        """One\n        two."""\n',
            '        def helper():\n            """One\n            two."""\n',
        ),
    ],
    ids=["quotes inside a string", "a string that is an argument", "a docstring"],
)
def test_reindented_lines_keep_their_tokens_and_nesting(added, looped):
    base, theirs = function(BODY), function(LOOPED)
    result = carried(base, base.replace("    fields =", f"{added}    fields ="), theirs)
    assert text_after(result) == theirs.replace("        fields =", f"{looped}        fields =")


@pytest.mark.parametrize("string", ["flush left", "def pretend():\n    pass"])
def test_a_flush_left_string_does_not_hide_the_function(string):
    steps = "".join(f"    value = step_number_{n}(value)\n" for n in range(8))
    base = f'def first(value):\n    note = """\n{string}\n"""\n{steps}'
    result = carried(base, base.replace("number_4(value)", "number_4(value, 1)"), base.replace("first", "second"))
    assert result.outcome == "moved"
    assert "(in first) -> " in result.notes[0].message


def test_a_keyword_does_not_land_in_a_call_to_another_function():
    arguments = "".join(f"    argument_{n}=batch.value_{n},\n" for n in range(8))
    base = function(f"return select_experts(\n{arguments})")
    ours = base.replace("        argument_4", "        layer=1,\n        argument_4")
    (conflict,) = carried(base, ours, base.replace("select_experts", "fused_topk")).conflicts
    assert "function is called" in conflict.reason


def test_code_does_not_land_in_a_string():
    steps = "".join(f"value = step_number_{n}(value)\n" for n in range(8))
    assert carried(steps, steps.replace("number_4(value)", "number_4(value, 1)"), f'OLD = """\n{steps}"""\n').conflicts


def test_a_raw_cpp_string_is_not_reindented():
    body = "  prepare_tiles(params);\n  launch_kernel(params, stream);\n  finish_launch(stream);\n"
    base, theirs = (f"void run() {{\n{x}}}\n" for x in (body, f"  if (on) {{\n{textwrap.indent(body, '  ')}  }}\n"))
    ours = base.replace("  launch", '  puts(R"(one\n  two)");\n  launch')
    assert carried(*({"demo/run.cu": text} for text in (base, ours, theirs))).conflicts
