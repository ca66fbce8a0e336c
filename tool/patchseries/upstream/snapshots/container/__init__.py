"""A package as installed in a container image, read with no daemon."""
