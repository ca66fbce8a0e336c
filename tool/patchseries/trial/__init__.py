"""Run a command against a series: `test` and `bisect`."""
