"""A pin move or a merge that stops at a conflict, and goes on in a later command."""
