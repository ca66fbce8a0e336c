"""`review`: what changed in the patches since a git revision."""
