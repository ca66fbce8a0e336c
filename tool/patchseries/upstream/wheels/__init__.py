"""Releases and single wheels. A wheel is read by range, and only as far as it is needed."""
