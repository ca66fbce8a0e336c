"""Python: its syntax trees, names, calls and signatures."""
