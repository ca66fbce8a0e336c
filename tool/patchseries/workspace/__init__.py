"""What commands share: the open repository, the state of a vendor folder and the state of a pin move."""
