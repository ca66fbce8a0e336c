"""Each target takes a series and puts its changes somewhere."""
