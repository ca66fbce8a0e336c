"""Run a patch's Test-Command on a tree, for `test` and for a move's `--test`."""
