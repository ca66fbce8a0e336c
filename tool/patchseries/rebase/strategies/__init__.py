"""Ways to find where an edit goes. Each takes a `Task` and gives a `Proposal`, or None if it does not apply."""
