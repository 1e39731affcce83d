"""The whole of backpropagation: ops, tensors, their graph, and the backward pass."""
