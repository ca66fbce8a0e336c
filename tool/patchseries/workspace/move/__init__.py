"""A pin move or a merge: its plan, its report, and its state while it waits at a conflict."""
