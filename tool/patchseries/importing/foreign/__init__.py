"""Make sense of diffs as people really keep them."""
