"""Trees of files, and patches stacked on them in memory."""
