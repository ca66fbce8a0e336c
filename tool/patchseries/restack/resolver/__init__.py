"""Keep a resolver within bounds, undo its failed tries, and report its work. `move/resolver.py` runs it."""
