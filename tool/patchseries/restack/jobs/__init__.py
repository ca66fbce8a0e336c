"""What each command has the driver carry, and how it stores the result."""
