"""Turn a pin into a verified tree, from an index, a wheel, a commit, a container image or a folder."""
