"""Upstream's git history between two releases. It only explains conflicts, so no digest vouches for it."""
