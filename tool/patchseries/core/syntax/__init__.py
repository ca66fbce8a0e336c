"""What the tool knows about programming languages."""
