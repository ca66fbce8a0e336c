"""The formats of a repository's files and of Python packages."""
