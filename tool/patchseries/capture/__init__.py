"""Run someone's patch script against a scratch copy of the packages."""
