"""`export`: a series in the forms that people deploy. Each is the same bytes on every machine."""
