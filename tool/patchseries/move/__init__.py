"""`refresh --to` and `outlook`: move pins to other releases."""
