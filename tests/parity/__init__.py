"""The same source, run under PyTorch and under this library."""
