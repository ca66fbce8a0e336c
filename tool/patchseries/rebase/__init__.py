"""Carry one patch from one tree to another, or say why a person must. Nothing here does I/O."""
