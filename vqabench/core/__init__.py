"""The types that the other folders share, and the base class of each idea."""
