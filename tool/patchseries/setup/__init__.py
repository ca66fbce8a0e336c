"""`init`, `pin`, `vendor` and `list`: start a repository, and keep its pins."""
