"""Carry a patch from one tree to another, or say why a person must."""
