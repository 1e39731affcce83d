"""Saying what a graph's untracked, unnamed values are: by their origins, or else by a guess."""

import numpy as np

from ..engine.graph import Node
from ..engine.op import Array
from .guesses import Guesses
from .names import Scope, names_of, printable
from .origins import Expression, Origins, dropout_probability
from .readings import tracked_among

_MOST_GUESSES = 50


class Untracked:
    """`expressions` may mention tensors outside the graph. Those join `names` and `values`."""

    def __init__(
        self, nodes: list[Node], scope: Scope, names: dict[Node, str], values: dict[Node, Array]
    ) -> None:
        self._names, self._values = names, values
        self._by_name = {name: node for node, name in names.items() if node in values}
        origins = Origins(nodes)
        values.update(origins.values)
        for node, name in names_of(list(origins.values), scope).items():
            self._adopt(node, name)
        self.masks = [node for node in origins.values if dropout_probability(node) is not None]
        self.expressions: dict[Node, Expression] = origins.expressions(names, values)

        known = tracked_among(nodes) | names.keys() | self.expressions.keys()
        unknown = [node for node in nodes if not node.op and node not in known and node in values]
        if unknown:
            self._guess(unknown[:_MOST_GUESSES], Guesses(scope.variables))

    def _guess(self, nodes: list[Node], guesses: Guesses) -> None:
        for node in nodes:
            if found := guesses.find(self._values[node]):
                leaf, expression = found
                name, self._values[leaf] = guesses.leaves[leaf]
                if self._adopt(leaf if expression else node, printable(name)) and expression:
                    self.expressions[node] = expression

    def _adopt(self, node: Node, name: str) -> bool:
        """Give a value this name, unless that already means other numbers."""
        own, other = self._values[node], self._values[self._by_name.setdefault(name, node)]
        # One may be a cast of the other.
        is_free = own.shape == other.shape and np.allclose(own, other, 1e-3, 0, equal_nan=True)
        if is_free:
            self._names[node] = name
        return is_free
