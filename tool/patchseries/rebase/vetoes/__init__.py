"""Reasons not to make an edit as proposed, whichever strategy proposed it. Each yields a `Stop` if it objects."""
