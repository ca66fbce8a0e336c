"""Every connection to another machine: HTTP, container registries and git."""
