"""Each source turns a pin into a verified tree."""
