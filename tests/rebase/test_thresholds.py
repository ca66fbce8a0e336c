"""A case on each side of each threshold of the rebase, and proof that the threshold is what tells the two apart."""

import sys
from weakref import WeakValueDictionary

import pytest

from patchseries.rebase.search.candidates import kinship, likeness, places_like, shared_context, support
from patchseries.rebase.code import Code, weight
from patchseries.rebase.thresholds import Thresholds
from rebase.threshold_sources import (
    BULK,
    HOME,
    LIGHT_OWN,
    OTHER,
    OWN,
    REWORDED_OWN,
    THIRD,
    among_unshared,
    carry_edit,
    define,
    line,
    outcome,
    own_place,
    relative,
    spot,
    unshared,
)
from support.carrying import PATH, carried, function

PAIRS = {}


def brackets(threshold, expected):
    """Register a scenario. `expected` gives what it returns for two arguments, one on each side of the threshold."""

    def register(scenario):
        PAIRS[scenario.__name__] = threshold, scenario, expected
        return scenario

    return register


def weigh(text):
    return weight(text.strip().encode() + b"\n")


@brackets("distinctive_statement", {3: False, 4: True})
def a_statement_that_upstream_repeats_stops_its_edit(names):
    call = f"attend({', '.join('qkv'[: names - 1])})"
    base = function(f"q = prepare_queries(batch)\nreturn {call}")
    theirs = base.replace("    return", f"    if batch.small:\n        return {call}\n    return")
    return bool(carried(base, base.replace(call, f"{call[:-1]}, sinks=1)"), theirs).conflicts)


# Lines


@brackets("letters_for_full_weight", {19: False, 20: True})
def a_line_has_full_weight(letters):
    return weigh("x" * letters) == 1


@brackets("least_weight", {0.45: True, 0.55: False})
def five_closing_brackets_outweigh_a_line(line_weight):
    return 5 * weigh(")") > weigh(line("a", line_weight))


@brackets("import_weight", {0.45: True, 0.55: False})
def a_long_import_outweighs_a_line(line_weight):
    return weigh("from package.module import long_function_name") > weigh(line("a", line_weight))


@brackets("telling_weight", {0.25: HOME, 0.3: "upstream-fixed"})
def upstream_adds_our_line_further_down(line_weight):
    added = line("new", line_weight)
    return outcome(carry_edit(spot(1, 1), spot(1, 1) + added, becomes=added))


@brackets("shortest_kinship_line", {11: False, 12: True})
def one_shared_line_makes_files_kin(characters):
    old, new = (Code(HOME, f"{'x' * characters}\n{unshared(1)}".encode()) for _ in range(2))
    return kinship(old, new) > 0


@brackets("reworded_line", {9: True, 10: False})
def our_line_of_24_characters_is_recognised_after_a_change(changed):
    (conflict,) = carry_edit(spot(1, 1), spot(1, 1, own=OWN.replace("_" * changed, "X" * changed, 1))).conflicts
    return bool(conflict.places)


# Evidence for a place


@brackets("near_lines", {2: "several-places", 3: HOME})
def a_place_with_all_its_near_neighbours_has_no_rival(kept):
    def kept_around(lines):
        above, below = ("".join(line(f"{side}{n}", 0.5) for n in range(lines)).splitlines(True) for side in "ab")
        return among_unshared("".join([*above[::-1], OWN, *below]))

    # Tabs keep the hunk from matching exactly, which would settle it at once.
    theirs = define("run", kept_around(kept) + kept_around(1)).replace("    ", "\t")
    return outcome(carry_edit(define("run", kept_around(5)), theirs))


@brackets("context_lines", {12: True, 13: False})
def a_neighbour_counts(nth):
    origin, place = (own_place(OWN + unshared(nth - 1) + line("b")) for _ in range(2))
    return shared_context(origin, place) > 0


@brackets("half_weight_distance", {4: True, 5: False})
def a_neighbour_counts_half_or_more(lines_between):
    origin, place = (own_place(OWN + unshared(lines_between) + line("b")) for _ in range(2))
    return shared_context(origin, place) >= 0.5


@brackets("same_scope_bonus", {1.9: True, 2.1: False})
def the_functions_name_outweighs_neighbours(context):
    origin = own_place(define("run", spot(context)))
    by_name, by_neighbours = own_place(define("run", spot())), own_place(define("other", spot(context)))
    return support(origin, by_name) > support(origin, by_neighbours)


# Enough evidence


@brackets("enough_at_home", {0.65: "uncertain-place", 0.7: HOME})
def a_light_line_stays_in_its_file(context):
    return outcome(carry_edit(spot(context, own=LIGHT_OWN), spot(context, own=LIGHT_OWN)))


@brackets("enough_at_home", {0.65: "file-gone", 0.7: OTHER})
def a_light_line_goes_to_the_file_that_was_named(context):
    base, theirs = spot(context, own=LIGHT_OWN), spot(context, own=LIGHT_OWN)
    return outcome(carry_edit(base, {OTHER: theirs}, moves=[f"{HOME}={OTHER}"]))


@brackets("enough_abroad", {1.55: "uncertain-place", 1.7: OTHER})
def a_light_line_goes_to_another_file(context):
    return outcome(carry_edit(spot(context, own=LIGHT_OWN), {OTHER: spot(context, own=LIGHT_OWN)}))


@brackets("enough_alone", {0.35: "file-gone", 0.4: OTHER})
def a_line_goes_to_another_file_without_its_neighbours(own_weight):
    own = line("own", own_weight)
    return outcome(carry_edit(spot(own=own), {OTHER: spot(own=own)}))


@brackets("least_context_abroad", {0.95: "file-gone", 1.0: OTHER})
def a_light_line_goes_to_another_file_with_its_function(context):
    base, theirs = (define("run", spot(context, own=LIGHT_OWN)) for _ in range(2))
    return outcome(carry_edit(base, {OTHER: theirs}))


@brackets("plausible_support", {0.95: [], 1.0: [OTHER]})
def a_reworded_line_is_shown_in_the_file_that_was_named(context):
    result = carry_edit(spot(context), {OTHER: spot(context, own=REWORDED_OWN)}, moves=[f"{HOME}={OTHER}"])
    return [location.path for location in result.conflicts[0].locations]


# Rivals. The best place has the neighbours of both sides, and its rival only those above.


@brackets("clear_lead", {0.95: HOME, 1.05: "several-places"})
def a_copy_in_another_function_has_more_neighbours_than_the_place_at_home(lead):
    theirs = define("run", spot(1)) + define("other", spot(1, lead))
    return outcome(carry_edit(define("run", spot(1, lead)), theirs))


@brackets("lead_over_settled_twin", {0.175: "uncertain-place", 0.225: HOME})
def an_old_twin_fits_the_place_almost_as_well(lead):
    base, theirs = (spot(1, lead, apart=4) + spot(1, 0.5, apart=4).replace("b4", "c4") for _ in range(2))
    return outcome(carry_edit(base, theirs))


@brackets("rival_in_scope", {0.58: HOME, 0.62: "several-places"})
def a_copy_in_the_same_function(share):
    below = 3 / share - 3  # both places have 1 from above and 2 from the function's name
    return outcome(carry_edit(define("run", spot(1, below)), define("run", spot(1, below) + spot(1))))


@brackets("changed_rival_in_scope", {0.88: HOME, 0.92: "several-places"})
def a_reworded_copy_in_the_same_function(share):
    below = 3 / share - 3
    theirs = define("run", spot(1, below) + spot(1, own=REWORDED_OWN))
    return outcome(carry_edit(define("run", spot(1, below)), theirs))


@brackets("rival_elsewhere", {0.33: OTHER, 0.37: "several-places"})
def a_copy_in_a_third_file(share):
    below = 1 / share - 1
    return outcome(carry_edit(spot(1, below), {OTHER: spot(1, below), THIRD: spot(1)}))


@brackets("changed_rival_elsewhere", {0.48: OTHER, 0.52: "several-places"})
def a_reworded_copy_in_a_third_file(share):
    below = 1.5 / share - 1.5
    return outcome(carry_edit(spot(1.5, below), {OTHER: spot(1.5, below), THIRD: spot(1.5, own=REWORDED_OWN)}))


@brackets("rival_near_context", {0.57: OTHER, 0.63: "several-places"})
def a_copy_that_lacks_the_functions_name_but_has_near_neighbours(share):
    base, moved = (define("run", spot(1, 1 / share - 1)) for _ in range(2))
    return outcome(carry_edit(base, {OTHER: moved, THIRD: spot(1)}))


# Which of two similar origins became a place. One has the bonus, and the other has neighbours in its stead.


@brackets("same_text_bonus", {1.9: True, 2.1: False})
def the_same_text_outweighs_neighbours(context):
    place = own_place(spot(context, apart=1))
    return likeness(own_place(spot()), place) > likeness(own_place(spot(context, own=REWORDED_OWN, apart=1)), place)


@brackets("same_openers_bonus", {0.45: True, 0.55: False})
def the_same_block_outweighs_neighbours(context):
    place, in_a_loop = own_place("if (a) {\n" + spot(context, apart=1)), "while (b) {\n" + spot(context, apart=1)
    return likeness(own_place("if (a) {\n" + spot()), place) > likeness(own_place(in_a_loop), place)


@brackets("equal_run_divisor", {0.18: True, 0.22: False})
def an_unbroken_run_of_one_line_outweighs_neighbours(more_context):
    above, below = line("a", 0.5), line("b", (0.5 + more_context) / 0.8)  # a line between leaves 0.8 of a weight
    place, in_a_run, apart = (
        own_place(among_unshared(text))
        for text in (above + OWN + unshared(1) + below, above + OWN, OWN + unshared(1) + below)
    )
    return likeness(in_a_run, place) > likeness(apart, place)


@brackets("same_file_bonus", {4.6: True, 5.1: False})
def the_same_file_outweighs_neighbours(context):
    place, stranger = (spot(context / 2, context / 2, apart=1) + unshared(200) for _ in range(2))
    return likeness(own_place(spot()), own_place(place)) > likeness(own_place(stranger, OTHER), own_place(place))


@brackets("kin_file_bonus", {1.3: True, 1.55: False})
def a_file_with_half_the_lines_outweighs_neighbours(context):
    text = spot(context, apart=1) + BULK
    kin, stranger = own_place(relative(text, spot(), 0.5), OTHER), own_place(spot(context, apart=1), THIRD)
    return likeness(kin, own_place(text)) > likeness(stranger, own_place(text))


# Files


@brackets("copied_file", {0.48: OTHER, 0.52: "uncertain-place"})
def only_a_relative_of_the_file_keeps_the_lines(share):
    return outcome(carry_edit(spot(1, 1) + BULK, {HOME: BULK, OTHER: relative(BULK, spot(1, 1), share)}))


def renamed_beside_a_stranger(renamed_kinship, stranger_kinship):
    base = spot(1, 1) + BULK
    theirs = {OTHER: relative(base, spot(1, 1), renamed_kinship), THIRD: relative(base, spot(1), stranger_kinship)}
    return outcome(carry_edit(base, theirs))


@brackets("renamed_file", {0.58: "several-places", 0.62: OTHER})
def a_renamed_file_outranks_a_stranger(share):
    return renamed_beside_a_stranger(share, 0.02)


@brackets("unrelated_file", {0.045: OTHER, 0.055: "several-places"})
def a_stranger_is_outranked_by_a_renamed_file(share):
    return renamed_beside_a_stranger(0.7, share)


@brackets("related_file", {0.28: (), 0.32: (f"{HOME}={OTHER}",)})
def a_file_without_our_line_is_offered_as_the_successor(share):
    base = spot() + BULK
    return carry_edit(base, {OTHER: relative(base, "", share)}).conflicts[0].moves


# Statements


def call(renamed=0, depth=4):
    """A statement with ten names, of which some are replaced."""
    arguments = [f"{'new' if n < renamed else 'old'}{n}" for n in range(7)]
    return f"run({', '.join(arguments)}, depth={depth})\n"


@brackets("similar_statement", {4: PATH, 5: "upstream-changed"})
def upstream_replaces_some_of_our_statements_ten_names(renamed):
    return outcome(carried(function(call()), function(call(depth=8)), function(call(renamed))))


@brackets("copied_statement", {2: "several-places", 3: PATH})
def upstream_adds_a_statement_that_differs_in_some_of_ten_names(renamed):
    return outcome(carried(function(call()), function(call(depth=8)), function(call(1) + call(renamed))))


@brackets("repeat_distance", {30: "upstream-fixed", 31: HOME})
def upstream_adds_one_of_our_two_lines_further_down(distance):
    base = line("a") + OWN + unshared(distance - 1)
    return outcome(carry_edit(base, base + line("first"), becomes=line("first") + line("second")))


@brackets("same_fix_words", {7: "upstream-changed", 8: "upstream-fixed"})
def upstream_replaces_our_line_with_some_of_our_twenty_words(used):
    ours, theirs = (f"    {' + '.join(f'word{n}' for n in range(words))};\n" for words in (20, used))
    return outcome(carry_edit(spot(1, 1), spot(1, 1, own=theirs), becomes=ours))


# Bounds on work


@brackets("most_places", {30: True, 31: False})
def a_line_is_found_without_its_neighbours(copies):
    return bool(places_like(own_place(spot()), Code(HOME, (OWN * copies).encode())))


@brackets("most_weighed_places", {40: True, 41: False})
def every_copy_is_weighed_and_listed(copies):
    (conflict,) = carry_edit(spot(), {f"demo/copy{n}.cu": OWN for n in range(copies)}).conflicts
    return len(conflict.locations) == copies


@brackets("longest_run", {200: True, 201: False})
def a_difference_tells_two_origins_apart(nth_line):
    run = OWN + unshared(nth_line - 1)
    place, same, other = (own_place(run + line(last) + unshared(1)) for last in "aab")
    return likeness(same, place) > likeness(other, place)


@brackets("most_compared_statements", {(100, 100): PATH, (73, 137): "upstream-changed"})
def our_statement_is_found_among_rewritten_ones(sizes):
    old, new = "pass\n" * (sizes[0] - 1), "...\n" * (sizes[1] - 1)
    return outcome(carried(function(call() + old), function(call(depth=8) + old), function(call(1) + new)))


def forget_results():
    """Empty the engine's caches, whose entries hold for one set of thresholds only."""
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("patchseries.rebase.") else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
            elif isinstance(value, WeakValueDictionary):
                value.clear()


def cases_that_flip(name, value):
    """The arguments for which a scenario gives another result while its threshold has that value."""
    threshold, scenario, expected = PAIRS[name]
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Thresholds, threshold, value)
            forget_results()
            return [argument for argument in expected if scenario(argument) != expected[argument]]
    finally:
        forget_results()


@pytest.mark.parametrize("name", PAIRS)
def test_each_side_of_a_threshold(name):
    _, scenario, expected = PAIRS[name]
    assert {argument: scenario(argument) for argument in expected} == expected


@pytest.mark.parametrize("name", PAIRS)
def test_lowering_a_threshold_flips_one_case_and_raising_it_the_other(name):
    """A count is moved by one, and any other value by a fifth."""
    threshold, _, expected = PAIRS[name]
    value = getattr(Thresholds, threshold)
    step = 1 if isinstance(value, int) else value / 5
    first, second = expected
    flipped = cases_that_flip(name, value - step), cases_that_flip(name, value + step)
    assert flipped in (([first], [second]), ([second], [first]))


def test_every_threshold_has_its_cases():
    thresholds = {name for name in vars(Thresholds) if not name.startswith("_")}
    assert {threshold for threshold, _, _ in PAIRS.values()} == thresholds
