"""Where a remembered answer is used again, and where it must not be."""

import json

import pytest

from patchseries.conflicts.answers import Answers
from patchseries.conflicts.blocks import Block, Labels, replace_blocks
from patchseries.conflicts.markers import draft_of
from patchseries.model.patch.values import File
from patchseries.rebase.carry import carry
from patchseries.rebase.redirects import parse_redirects
from support.carrying import PATH, function, patch_and_trees

STEPS = [f"value_{n} = compute_stage_number_{n}(batch, cache)" for n in range(12)]
BASE = function("\n".join(STEPS))
OURS = BASE.replace("number_2(batch, cache)", "number_2(batch, clamp(cache))")
THEIRS = BASE.replace("number_2(batch, cache)", "number_2(batch, None)")


def drafted(*sides):
    patch, old, new = patch_and_trees(*sides)
    return patch, draft_of(patch, carry(patch, old, new), old, new, Labels("new", "old", "fix")), new


def answered(sides, *choices):
    """Each block in turn is given one of its sides, or a text."""
    patch, draft, new = drafted(*sides)
    remaining, files = list(choices), {}
    for path, file in sorted(draft.files.items()):
        pairs = [(placed, remaining.pop(0)) for placed in draft.blocks_in(path)]
        files[path] = replace_blocks(file, ((x, x.block.take(y) if y.isalpha() else [y.encode()]) for x, y in pairs))
    assert not remaining
    answers = Answers()
    answers.resolutions.learn(patch, draft, new, files)
    return Answers(answers.dump())


def is_reused(answers, *sides):
    patch, draft, new = drafted(*sides)
    assert draft.origins
    return bool(answers.resolutions.recall(patch, draft, new).settled)


@pytest.mark.parametrize(
    ("sides", "both"),
    [("u b p", "up"), ("u b bp", "up"), ("u b pb", "pu"), ("bu b p", "pu"), ("bu b bp", "bup"), ("u  p", "up")],
)
def test_taking_both_does_not_bring_back_what_one_side_rewrote(sides, both):
    block = Block(*(tuple(letter.encode() for letter in side) for side in sides.split(" ")))
    assert b"".join(block.take("both")).decode() == both


def test_the_same_clash_in_another_function_is_asked_again():
    answers = answered((BASE, OURS, THEIRS), "upstream")
    assert is_reused(answers, BASE, OURS, {"demo/renamed.py": f"# licence\n{THEIRS}"})
    assert not is_reused(answers, *(text.replace("forward", "backward") for text in (BASE, OURS, THEIRS)))


def test_an_answer_that_rests_on_the_lines_around_its_block_needs_them_unchanged():
    def synchronizing(at):
        return function("\n".join([*STEPS[:at], "cache.synchronize_streams(batch)", *STEPS[at:]]))

    sides = BASE, synchronizing(4), synchronizing(5)
    answers = answered(sides, *["upstream"] * len(drafted(*sides)[1].blocks_in(PATH)))
    assert is_reused(answers, BASE, synchronizing(4), f"import os\n\n\n{synchronizing(5)}\n\nLIMIT = 1\n")
    assert not is_reused(answers, BASE, synchronizing(4), synchronizing(3))


def test_an_answer_is_forgotten_by_the_name_of_a_patch_that_reused_it():
    answers = answered((BASE, OURS, THEIRS), "upstream")
    patch, draft, new = drafted(BASE, OURS, THEIRS)
    assert answers.resolutions.recall(patch._replace(name="demo/copy.patch"), draft, new).settled
    answers.forget_patch("demo/copy.patch")
    assert not is_reused(answers, BASE, OURS, THEIRS)


def test_a_place_that_was_passed_over_for_another_is_not_dropped_once_it_stands_alone():
    second = BASE.replace("number_2(batch, cache)", "number_2(batch, cache, 1)")
    answers = answered((BASE, OURS, {"demo/a.py": THEIRS, "demo/b.py": second}), "upstream", "patch")
    assert is_reused(answers, BASE, OURS, {"demo/a.py": THEIRS, "demo/b.py": second})
    assert not is_reused(answers, BASE, OURS, {"demo/a.py": THEIRS})


@pytest.mark.parametrize(("second", "is_independent"), [("patch", True), ("    value_9 = clamp(value_8)\n", False)])
def test_a_change_that_was_moved_to_another_block_is_not_lost(second, is_independent):
    ours, theirs = OURS.replace("9(batch,", "9(batch, 1,"), THEIRS.replace("9(batch,", "9(batch, 2,")
    answers = answered((BASE, ours, theirs), "upstream", second)
    assert is_reused(answers, BASE, ours, THEIRS) == is_independent


def test_a_redirect_is_not_reused_once_there_is_a_new_place_to_choose():
    twins = {"demo/amd.py": BASE, "demo/nvidia.py": BASE}
    patch, old, new = patch_and_trees(BASE, OURS, twins)
    answers, redirects = Answers(), parse_redirects(f"{PATH}={path}" for path in twins)
    answers.redirects.learn(patch, carry(patch, old, new, redirects), carry(patch, old, new))
    assert answers.redirects.recall(patch, carry(patch, old, new), new) == redirects
    later = new.with_changes({"demo/intel.py": File(BASE.encode())})
    assert answers.redirects.recall(patch, carry(patch, old, later), later) == []


def test_two_branches_redirects_are_not_taken_for_one_to_both_places():
    twins = {"demo/amd.py": BASE, "demo/nvidia.py": BASE}
    patch, old, new = patch_and_trees(BASE, OURS, twins)
    redirects, unaided = parse_redirects(f"{PATH}={path}" for path in twins), carry(patch, old, new)
    branches = Answers(), Answers()
    for answers, redirect in zip(branches, redirects, strict=True):
        answers.redirects.learn(patch, carry(patch, old, new, [redirect]), unaided)
    merged = Answers(b"".join(answers.dump() for answers in branches))
    assert merged.redirects.recall(patch, unaided, new) == []

    # In format 1, a row for each place did mean both.
    lines = (json.loads(answers.dump().splitlines()[1]) for answers in branches)
    rows = [[x["patches"], x["edit"], *x["places"][0], x["candidates"]] for x in lines]
    released = {"format": 1, "resolutions": [], "redirects": rows, "accepted": [[rows[0][0][0], "a finding"]]}
    upgraded = Answers(Answers(json.dumps(released).encode()).dump())
    assert upgraded.redirects.recall(patch, unaided, new) == redirects
    assert upgraded.is_accepted(patch, "demo 9.0", "a finding")
