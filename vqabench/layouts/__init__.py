"""One module for each tool's way of writing predictions."""
