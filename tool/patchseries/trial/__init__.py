"""Run a command against a series: `bisect`."""
