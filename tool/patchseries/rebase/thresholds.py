"""Every number that the rebase decides by. `tests/rebase/test_thresholds.py` has a case that needs each.

Evidence is counted in *weights*: a line with `letters_for_full_weight` letters of names weighs 1, and `)`
nothing. The *support* of a place is the weight of the neighbours that it shares with an edit's origin, the nearer
the more, plus a bonus for standing in a definition of the same name. *Kinship* is the share of their lines that two
files have in common. `benchmarks/real_rebases.py` and `benchmarks/rebase.py` measure what these values carry.
"""

from __future__ import annotations


class Thresholds:
    # Lines
    letters_for_full_weight = 20
    """A line with this many letters in its names weighs 1."""
    import_weight = 0.5
    """An import counts for this share of its weight, because many files have the same ones."""
    telling_weight = 0.3
    """From this weight on, a line is worth looking for."""
    shortest_kinship_line = 12
    """Shorter lines do not count towards kinship."""
    reworded_line = 0.6
    """The share of characters, or of words, that a line keeps when it is reworded rather than replaced."""

    # Evidence for a place
    near_lines = 3
    """How many lines on each side are a place's near neighbours."""
    context_lines = 12
    """How many lines on each side count towards support."""
    half_weight_distance = 4
    """A neighbour this many lines away counts half."""
    same_scope_bonus = 2.0
    """Support for the same class and function names; half of it for the same innermost name."""

    # Enough evidence
    enough_at_home = 0.7
    """The support that a place needs in the edit's own definition, or in a file that was named for it."""
    enough_abroad = 2.0
    """The support, own weight and kinship that a place needs anywhere else."""
    enough_alone = 0.4
    """The weight that the edit's own lines need to be followed with no support, when they stand only once."""
    least_context_abroad = 1.0
    """In another file, a place with less support from its neighbours is weighed only if it has the edit's own lines."""
    plausible_support = 1.0
    """The support from which a place is worth showing, and a copy is worth stopping for."""

    # Rivals: a second place that makes choosing the best one a guess
    clear_lead = 1.0
    """How far ahead a place must be of one in another definition, and an origin of its twin."""
    lead_over_settled_twin = 0.2
    """The same, where the twin still has a place of its own."""
    rival_in_scope = 0.6
    """The share of the best place's support that makes a rival of an intact place in the same definition."""
    changed_rival_in_scope = 0.9
    """The same, of a place whose own lines changed."""
    rival_elsewhere = 0.35
    """The same, of an intact place in another definition."""
    changed_rival_elsewhere = 0.5
    """The same, of a changed place in another definition."""
    rival_near_context = 0.6
    """The share of the best place's near neighbours that makes a rival, whatever its support."""

    # Which of two similar origins became a place
    same_text_bonus = 2.0
    """For an origin whose own lines equal the place's."""
    same_file_bonus = 5.0
    """For one in the file of the same name."""

    # Files
    copied_file = 0.5
    """The kinship from which one file is a copy of another."""
    related_file = 0.3
    """The kinship from which a file is offered as a successor."""

    # Statements
    similar_statement = 0.6
    """The share of their names that makes two statements versions of one."""
    copied_statement = 0.75
    """The share of its names that makes a new statement a copy of one that we edit."""
    distinctive_statement = 4
    """A statement with this many names that upstream repeats in its function was copied, whatever stands beside it."""
    repeat_distance = 30
    """Within this many lines, one of our statements that upstream also added is a conflict."""
    same_fix_words = 0.4
    """The share of our new words that upstream's change must use too, to be called the same fix."""

    # Bounds on work. Past one, the rebase stops rather than guesses.
    most_places = 30
    """Text that stands in more places of a file is looked for only beside its neighbours."""
    most_weighed_places = 40
    """Candidates past this many are not weighed, and spoil any that is no better."""
    longest_run = 200
    """How many equal neighbours in a row are compared."""
    most_compared_statements = 10_000
    """The most pairs of statements whose similarity is computed between two paired ones."""
