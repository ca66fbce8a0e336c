"""Each threshold of the rebase has a whole merge that ends otherwise once the threshold is taken out."""

import pytest

from patchseries.rebase import code
from patchseries.rebase.search import candidates
from patchseries.rebase.syntax import pairing
from patchseries.rebase.thresholds import Thresholds
from rebase.merge_cases import read_cases

OWN_CASES = read_cases("threshold_cases.txt")
CASES = OWN_CASES | read_cases("three_way_cases.txt")
# For each: a value at which it no longer tells anything apart, and the case that needs it.
NEEDED_BY = {
    "letters_for_full_weight": (1, "C++ a common line stands among strangers"),
    "import_weight": (1, "C++ another file has the same includes"),
    "telling_weight": (0, "C++ both add a common line, far apart"),
    "shortest_kinship_line": (0, "C++ another file shares only short lines with ours"),
    "reworded_line": (0, "C++ the neighbour of our insertion was replaced by two lines"),
    "near_lines": (1, "C++ a second file has our line reworded"),
    "context_lines": (2, "C++ the nearest neighbours changed, and those beyond did not"),
    "half_weight_distance": (1000, "C++ a common line has only distant neighbours left"),
    "same_scope_bonus": (0, "C++ two new files have our function"),
    "enough_at_home": (0, "C++ a common line stands among strangers"),
    "enough_abroad": (0, "C++ another file has the same includes"),
    "enough_alone": (0, "C++ a common line stands among strangers"),
    "least_context_abroad": (0, "C++ an unrelated file has a common line and a distant neighbour"),
    "plausible_support": (0, "a new function happens to have the statement that upstream edited"),
    "clear_lead": (99, "C++ the body went to a helper, and one like it stayed"),
    "lead_over_settled_twin": (0, "C++ the new file may come from our file or from its twin"),
    "rival_in_scope": (99, "C++ our line now stands twice in its function"),
    "changed_rival_in_scope": (99, "C++ our line stayed, and a reworded copy has the same neighbours"),
    "rival_elsewhere": (99, "C++ two new files have our function"),
    "changed_rival_elsewhere": (99, "C++ a second file has our line reworded"),
    "rival_near_context": (99, "C++ a second file has only our nearest neighbours"),
    "same_text_bonus": (0, "C++ only we had the very line that moved"),
    "same_file_bonus": (0, "C++ our function was renamed, and another file resembles it"),
    "copied_file": (99, "C++ only a copy of our file kept our line"),
    "related_file": (0, "C++ an unrelated file has a common line and a distant neighbour"),
    "similar_statement": (99, "a new function happens to have the statement that upstream edited"),
    "copied_statement": (99, "upstream makes two statements of the one that we edit"),
    "distinctive_statement": (99, "early copy"),
    "repeat_distance": (0, "C++ upstream adds one of our two lines nearby"),
    "same_fix_words": (99, "enum values"),
    "most_places": (0, "C++ the nearest neighbours changed, and those beyond did not"),
    "most_weighed_places": (0, "C++ the nearest neighbours changed, and those beyond did not"),
    "longest_run": (0, "C++ our line stayed, and its neighbours hold a reworded copy"),
    "most_compared_statements": (0, "a new function happens to have the statement that upstream edited"),
}


def forget_results():
    """Empty the engine's caches, whose entries hold for one set of thresholds only."""
    searches = candidates.places_like, candidates.shared_context, candidates.kinship
    for cached in (*searches, code.weight, code.code_of, pairing.pair_with_upstream):
        cached.cache_clear()
    code._in_use.clear()


@pytest.mark.parametrize("name", OWN_CASES)
def test_case(name):
    assert CASES[name].outcome() == CASES[name].expected


@pytest.mark.parametrize("threshold", [name for name in vars(Thresholds) if not name.startswith("_")])
def test_a_case_needs_the_threshold(threshold, monkeypatch, request):
    value, name = NEEDED_BY[threshold]
    monkeypatch.setattr(Thresholds, threshold, value)
    forget_results()
    request.addfinalizer(forget_results)
    assert CASES[name].outcome() != CASES[name].expected
