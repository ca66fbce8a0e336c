"""`apply`, `status` and `revert`, and the program of an exported pyz."""
