"""What every `cli.py` builds on: common options, and output."""
