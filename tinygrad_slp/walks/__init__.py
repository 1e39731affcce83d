"""Other ways through a graph than the usual backward pass."""
