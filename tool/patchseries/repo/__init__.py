"""The user's repository: its pins, series and patches."""
