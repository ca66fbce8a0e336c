"""One module for each command, named for it. They print nothing."""
