"""The graph, the backward walk and the tensor that users hold."""
