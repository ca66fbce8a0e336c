"""What a conflict says, and the answers that it offers."""

import pytest

from support.carrying import PATH, carried, function, text_after

STEPS = [f"value_{n} = compute_stage_number_{n}(batch, cache)" for n in range(12)]
BASE = "import json\nimport sys\n\n\n" + function("\n".join(STEPS))
OURS = BASE.replace("number_6(batch, cache)", "number_6(batch, cache.clamp_to_limit())")
CHANGED = BASE.replace("number_6(batch, cache)", "number_6(batch, None)")
SAME_FIX = BASE.replace("number_6(batch, cache)", "number_6(batch, clamp_to_limit(cache))")
UPSTREAMS = {
    "upstream-changed": {PATH: CHANGED},
    "upstream-fixed": {PATH: SAME_FIX},
    "code-gone": {PATH: "import json\n\n\ndef other():\n    pass\n"},
    "file-gone": {"demo/other.py": "pass\n"},
    "became-package": {"demo/model/__init__.py": "", "demo/model/core.py": CHANGED},
    "several-places": {"demo/amd.py": BASE, "demo/nvidia.py": BASE},
}


@pytest.mark.parametrize("code", UPSTREAMS)
def test_each_kind_of_conflict_has_its_code(code):
    assert [conflict.code for conflict in carried(BASE, OURS, UPSTREAMS[code]).conflicts] == [code]


def test_upstreams_change_is_shown_old_against_new():
    (conflict,) = carried(BASE, OURS, CHANGED).conflicts
    assert [line[0] + line[1:].strip() for line in conflict.upstream_change] == [
        f" {STEPS[5]}",
        f"-{STEPS[6]}",
        f"+{STEPS[6].replace('cache', 'None')}",
        f" {STEPS[7]}",
    ]


@pytest.mark.parametrize("rewritten", [CHANGED, BASE.replace("\n    ".join(STEPS[5:8]), "fused(batch)")])
def test_a_changed_successor_is_offered_like_an_intact_one_and_takes_the_markers(rewritten):
    theirs = {"demo/amd.py": BASE, "demo/nvidia.py": rewritten}
    (conflict,) = carried(BASE, OURS, theirs).conflicts
    assert set(conflict.moves) == {f"{PATH}=demo/amd.py", f"{PATH}=demo/nvidia.py"}
    (conflict,) = carried(BASE, OURS, theirs, [f"{PATH}=demo/nvidia.py"]).conflicts
    assert {location.path for location in conflict.locations} == {"demo/nvidia.py"}


def test_code_that_was_rewritten_in_place_is_not_called_gone():
    rewritten = BASE.replace("\n    ".join(STEPS[4:9]), "everything = run_fused_kernel(workspace)")
    assert [conflict.code for conflict in carried(BASE, OURS, rewritten).conflicts] == ["upstream-changed"]


def test_a_look_alike_in_an_unrelated_file_is_listed_and_not_offered():
    other = "".join(f"def helper_{n}(argument_of_helper_{n}):\n    return unrelated_work_{n}()\n" for n in range(40))
    theirs = {
        "demo/heir.py": BASE + other.replace("work", "job"),
        "demo/stranger.py": other + BASE.replace("forward", "run"),
    }
    (conflict,) = carried(BASE, OURS, theirs).conflicts
    assert {location.path for location in conflict.locations} == set(theirs)
    assert conflict.moves == (f"{PATH}:12=demo/heir.py:12",)


def test_an_import_line_leads_to_no_unrelated_file():
    theirs = {"demo/stranger.py": "import json\nimport sys\n\n\ndef unrelated_function():\n    return 1\n"}
    (conflict,) = carried(BASE, BASE.replace("json\n", "json\nimport os\n"), theirs).conflicts
    assert (conflict.moves, conflict.places) == ((), ())


def test_an_edit_that_fits_two_files_follows_the_files_other_edits():
    second = "\n\ndef only_here(batch):\n    first = prepare_inputs(batch)\n    return finish_outputs(first)\n"
    ours = OURS + second.replace("outputs(first)", "outputs(first, 1)")
    result = carried(BASE + second, ours, {"demo/a.py": BASE, "demo/b.py": BASE + second})
    assert list(result.changes) == ["demo/b.py"]
    assert text_after(result, "demo/b.py") == ours


def test_notes_on_other_edits_survive_a_conflict():
    ours = OURS.replace("json\n", "json\nimport os\n")
    result = carried(BASE, ours, CHANGED.replace("json\n", "json\nimport os\n"))
    assert result.conflicts
    assert "upstream has it" in result.notes[0].message


def test_the_explanation_tells_of_a_failed_merge_as_one():
    base = "def scale(x):\n    low = x - 1\n    log(low)\n    log(x)\n    high = x + 1\n    return low, high\n"
    ours = base.replace("x - 1", "x - 2").replace("x + 1", "x + 2")
    upstream = base.replace("x + 1", "x + 3")
    result = carried({"demo/a.py": base}, {"demo/a.py": ours}, {"demo/a.py": upstream})
    assert [bool(each.stop) for each in result.decisions] == [False, True]
    assert sum("syntax_in_its_file, with the definition's 2 edits as one: " in x for x in result.explanation) == 1


def test_the_explanation_gives_each_candidate_and_the_decision():
    explanation = "\n".join(carried(BASE, OURS, UPSTREAMS["several-places"]).explanation)
    assert all(word in explanation for word in ("demo/amd.py:12", "demo/nvidia.py:12", "support", "a rival", "stops:"))


def test_a_deleted_file_has_not_gone_to_every_file_with_a_logger():
    head = "from demo.logger import init_logger\n\nlogger = init_logger(__name__)\n\n\n"

    def steps(name):
        return "".join(f"def {name}_step_{n}(state):\n    return state.{name}_value_{n}\n" for n in range(12))

    base = f"{head}class AttentionBackend:\n    pass\n{steps('attention')}"
    ours = base.replace(head, f"{head}LARGEST_HEAD_SIZE = 128\n\n\n")
    theirs = {f"demo/{x}.py": head + steps(x) for x in ("cache", "router", "worker", "engine", "pool", "sampler")}
    theirs["demo/other.py"] = f"{head}class AttentionBackend:\n    pass\n{steps('other')}"
    (conflict,) = carried(base, ours, theirs).conflicts
    assert [place.path for place in conflict.locations] == ["demo/other.py"]
