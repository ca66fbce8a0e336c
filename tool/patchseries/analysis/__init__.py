"""Whether patched code can run: its syntax, its names, and what the type checker finds in it."""
