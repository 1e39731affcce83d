"""The expressions behind a graph's untracked values, such as `1 − y` and `X[:4]`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.op import Array, Op, Value
from ..methods.origins import Origin, Source, dropout_mask
from ..ops.normalization import mean_and_std, standardize
from .readings import tracked_among
from .symbols import Symbol, Variable, apply


@dataclass
class Expression:
    """`op(*operands, **options)`, where an operand is an expression, a node or a number."""

    op: Op
    operands: list["Expression | Node | float"]
    options: dict[str, Any]

    def formula(self, value_of: Callable[[Node], Value] = Variable) -> Symbol:
        """As a formula, in which `value_of` says how each node is written."""
        inputs = [
            x.formula(value_of)
            if isinstance(x, Expression)
            else value_of(x)
            if isinstance(x, Node)
            else x
            for x in self.operands
        ]
        if self.op is standardize:  # Written out, since no textbook has that name.
            centre, spread = mean_and_std(inputs[0], **self.options)
            return (inputs[0] - centre) / spread  # type: ignore[no-any-return]
        return apply(self.op, inputs, self.options)


class Origins:
    """`values` has a new leaf for each tensor outside the graph that an expression may mention."""

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = set(nodes)
        tracked = tracked_among(nodes)
        self._leaves = [node for node in nodes if _origin(node) and node not in tracked]
        self._stand_ins: dict[int, Node] = {}  # By the id of a source.
        self.values: dict[Node, Array] = {}
        for leaf in self._leaves:
            self._add_stand_ins(leaf.options["origin"])

    def expressions(
        self, named: Collection[Node], values: Mapping[Node, Array]
    ) -> dict[Node, Expression]:
        """For each leaf without a name, its expression in named values, if that still holds."""
        found = {}
        known: dict[Any, Array] = {**self.values, **values}
        for leaf in self._leaves:
            expression = None if leaf in named else self._expression(leaf.options["origin"], named)
            if expression and _holds(expression, leaf, known):
                found[leaf] = expression
        return found

    def _add_stand_ins(self, origin: Origin) -> None:
        for source in (x for x in origin.operands if isinstance(x, Source)):
            if id(source) not in self._stand_ins and not self._node_in_graph(source):
                if (array := _array_of(source)) is not None:
                    options = {"origins": source.copied_from, "origin": source.origin}
                    leaf = self._stand_ins[id(source)] = Node(array, None, (), (), None, options)
                    own = source.node and source.node()
                    leaf.name, leaf.tensor_ref = own.name if own else None, source.tensor
                    self.values[leaf] = array
                if source.origin:
                    self._add_stand_ins(source.origin)

    def _node_in_graph(self, source: Source) -> Node | None:
        node, tensor = source.node() if source.node else None, source.tensor()
        if node is None and tensor is not None and tensor.node and not tensor.node.op:
            node = tensor.node  # A leaf gets its node only when a tracked op first uses it.
        return node if node in self._nodes else None

    def _expression(self, origin: Origin, named: Collection[Node]) -> Expression | None:
        operands = [
            self._operand(x, named) if isinstance(x, Source) else x for x in origin.operands
        ]
        found = [operand for operand in operands if operand is not None]
        is_complete = found and len(found) == len(operands)
        return Expression(origin.op, found, origin.options) if is_complete else None

    def _operand(self, source: Source, named: Collection[Node]) -> Expression | Node | None:
        if node := self._node_in_graph(source):
            return node
        leaf = self._stand_ins.get(id(source))
        if leaf and (leaf in named or dropout_probability(leaf) is not None):
            return leaf
        return self._expression(source.origin, named) if source.origin else None


def dropout_probability(node: Node) -> float | None:
    """p, if the node is dropout's mask."""
    origin = _origin(node)
    return origin.options["p"] if origin and origin.op is dropout_mask else None


def is_standardized(node: Node) -> bool:
    """Whether it is (x − μ) / σ, of a tracked x or of the data."""
    return (_origin(node) or node).op is standardize


def _origin(node: Node) -> Origin | None:
    return None if node.op else node.options.get("origin")


def _array_of(source: Source) -> Array | None:
    """What an operand holds now, or what it was copied from, if either still exists."""
    if source.origin and source.origin.op is dropout_mask:
        return source.origin.options["mask"]  # type: ignore[no-any-return]
    for link in (source.tensor, *source.copied_from):
        if (holder := link()) is not None:
            return np.asarray(getattr(holder, "array", holder))
    return None


@np.errstate(all="ignore")
def _holds(expression: Expression, leaf: Node, known: Mapping[Any, Array]) -> bool:
    """False if an operand or the result has been changed since. It takes the numbers to tell."""
    try:
        formula = expression.formula()
        if formula.shape != leaf.shape or leaf not in known:
            return formula.shape == leaf.shape
        precision = 100 * np.finfo(leaf.dtype).eps if leaf.dtype.kind == "f" else 0
        size = np.nan_to_num(np.asarray(known[leaf], float), posinf=0, neginf=0)
        tolerance = float(precision * abs(size).max(initial=0))
        return np.allclose(formula.evaluate(known), known[leaf], 0, tolerance, equal_nan=True)
    except Exception:  # An operand has another shape by now, or a user's op runs only on its data.
        return False
