"""`import`: make patches of other people's diffs."""
