"""vendor/IMAGE/: upstream source with patches applied, for reading and editing."""
