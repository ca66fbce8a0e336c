"""`capture`: make patches of a script's work, of whole files, or of edits in an install."""
