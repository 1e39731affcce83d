"""The methods of `Tensor` that the engine does not need, a file for each family.

Each family is a class that `Tensor` inherits from, so in all of them `self` is a `Tensor`.
"""
