"""One module for each kind of item."""
