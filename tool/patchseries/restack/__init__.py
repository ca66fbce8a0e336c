"""Carry whole series onto other trees, check the result, and wait at a conflict."""
