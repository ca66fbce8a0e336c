"""`check`: find the faults of a repository as it stands."""
