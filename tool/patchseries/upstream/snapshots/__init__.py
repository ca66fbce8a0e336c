"""The sources that are read whole: a commit, a folder and a container image."""
