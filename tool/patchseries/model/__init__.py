"""Patches, pins, series, trees and stacks, as values. Nothing here does I/O."""
