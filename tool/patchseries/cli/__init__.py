"""One module for each command, named for it: its arguments and its output."""
