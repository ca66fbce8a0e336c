"""`resolve`: settle the conflicts at which a move waits."""
