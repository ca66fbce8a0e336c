"""Find and weigh the places in the new release that an edit may belong to."""
