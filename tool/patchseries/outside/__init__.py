"""One module for each thing outside the process: files, the cache, git, HTTP, registries."""
