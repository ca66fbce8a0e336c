"""Parse arguments, call one function of `commands`, render the result."""
