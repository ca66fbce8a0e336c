"""What the command-line modules share: common options and output."""
