"""What the tool knows about programming languages. Nothing here does I/O."""
