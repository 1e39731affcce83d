"""The chain rule between two nodes, cut into steps that are short enough to read.

A *stop* is a value that the derivation mentions by name. The nodes between stops are folded: a
symbol for one stop's gradient is pushed through their rules until it reaches the next stops.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..autograd.function import FunctionOp
from ..engine.backward import unbroadcast
from ..engine.graph import Node
from ..engine.op import Op, Value
from ..ops.products import matmul
from ..ops.reductions import total
from ..ops.selection import where
from .symbols import (
    Call,
    Derivative,
    Product,
    Sum,
    Symbol,
    Variable,
    add,
    apply,
    as_symbol,
    compact,
    is_transpose,
    op_of,
    product,
    split,
    transposed,
)

# Counted in names and operators. Past these lengths an unnamed value becomes a stop.
_LONGEST_VALUE = 10
_LONGEST_QUOTED_VALUE = 5  # One that a rule reads, and so may repeat.
_LONGEST_GRADIENT = 30


@dataclass
class Step:
    """What one stop, `user`, adds to the gradient of a stop that it was computed from."""

    user: Node
    formula: Symbol  # In terms of the user's gradient.
    local: Derivative | None = None  # ∂user/∂source, if it is simple,
    factor: Symbol | None = None  # and its formula.
    carry: Callable[[Symbol], Symbol] | None = None  # `formula` again, by way of `local`.


class Derivation:
    """`steps` maps each stop below `root`, youngest first, to the steps that arrive at it."""

    def __init__(self, nodes: list[Node], path: list[Node], named: Collection[Node]) -> None:
        self.root, self.path = path[-1], set(path)
        self.stops = {self.root, path[0], *named}
        self._choose_stops(nodes)
        arriving: dict[Node, list[Step]] = defaultdict(list)
        for user in reversed(path):
            if user in self.stops:
                while (shares := self._shares(user)) is None:
                    pass  # It made another stop; this ends, as there are only so many nodes.
                for source, terms in shares.items():
                    arriving[source].append(self._step(user, source, add(terms)))
        self.steps = {node: arriving[node][::-1] for node in reversed(path) if node in arriving}

    def gradient(self, node: Node) -> Symbol:
        if node is self.root:
            return product([], shape=node.shape)
        return Derivative(self.root, node, node.shape)

    def definition(self, node: Node) -> Symbol:
        """How a node was computed from the stops before it."""
        assert node.op
        return apply(node.op, [self._value(x) for x in node.inputs], node.options, like=node)

    def _value(self, x: Any) -> Value:
        if not isinstance(x, Node):
            return x
        return Variable(x) if x in self.stops else self.definition(x)

    def _positions(self, node: Node) -> list[int]:
        return [position for position in node.tracked if node.inputs[position] in self.path]

    def _choose_stops(self, nodes: list[Node]) -> None:
        uses: Counter[Node] = Counter()
        quoted = set()
        for node in self.path:
            for position in self._positions(node):
                assert node.op
                uses[node.inputs[position]] += 1
                quoted |= {(node, *node.inputs)[slot] for slot in node.op.reads[position]}
        lengths: dict[Node, int] = {}
        for node in nodes:
            length = max(len(node.inputs) - 1, 1) + sum(lengths.get(x, 1) for x in node.inputs)
            longest = _LONGEST_QUOTED_VALUE if node in quoted else _LONGEST_VALUE
            if not node.op or isinstance(node.op, FunctionOp) or uses[node] > 1 or length > longest:
                self.stops.add(node)
            if node not in self.stops:
                lengths[node] = length

    def _shares(self, user: Node) -> dict[Node, list[Symbol]] | None:
        """What `user` hands to the next stops, or None if that called for a new stop."""
        shares = defaultdict(list)
        pending = [(user, self.gradient(user))]
        while pending:
            node, g = pending.pop()
            if node is not user and node in self.stops:
                shares[node].append(g)
                continue
            for position in reversed(self._positions(node)):
                source, share = node.inputs[position], self._read_rule(node, position, g)
                if share is None:
                    wanted = {node, source}  # So that the numbers on both sides of it show.
                    share = _named_step(node, position, g)
                else:
                    wanted = {node} if share.length > _LONGEST_GRADIENT else set()
                if not wanted <= self.stops:
                    self.stops |= wanted
                    return None
                pending.append((source, share))
        return shares

    def _read_rule(self, node: Node, position: int, g: Symbol) -> Symbol | None:
        """The rule's formula, or None if it runs only on numbers."""
        assert node.op
        if isinstance(node.op, FunctionOp):
            return None
        rule: Any = node.op.rules[position]
        shape, values = node.inputs[position].shape, map(self._value, (node, *node.inputs))
        try:
            with np.errstate(all="ignore"):
                share = as_symbol(unbroadcast(as_symbol(rule(g, *values, **node.options)), shape))
        except Exception:  # A user's rule may do anything. If it is wrong, the numbers will say so.
            return None
        return share if share.shape == shape else None

    def _step(self, user: Node, source: Node, formula: Symbol) -> Step:
        if user is self.root:
            return Step(user, formula)
        return _factored(Step(user, formula), source, self.gradient(user))


def _named_step(node: Node, position: int, g: Symbol) -> Symbol:
    op: Any = node.op
    source = node.inputs[position]

    def backward(g: Value) -> Value:
        return unbroadcast(op.rules[position](g, *node.saved or (), **node.options), source.shape)

    which = f"[{position}]" if len(node.inputs) > 1 else ""
    return Call(Op(f"{op.name}.backward{which}", backward), [g], {}, source)


def _factored(step: Step, source: Node, g: Symbol) -> Step:
    """The step with its local factor, if all it does is multiply `g` by one, and perhaps sum."""
    scale, core = split(step.formula)
    sums: list[Call] = []
    while isinstance(core, Call) and core.op is total:
        sums.insert(0, core)
        core = core.parts[0]
    factor = _other_matrix(core, g) if op_of(core) is matmul else _slope(core, g)
    if factor is None:
        return step
    local = Derivative(step.user, source, factor.shape if op_of(core) is matmul else core.shape)
    factor = product([factor], scale=scale)

    def carry(new: Symbol) -> Symbol:
        if op_of(core) is matmul:
            parts = [x if _free(x, g) else transposed(new) if x.parts else new for x in core.parts]
            result = product([matmul(*parts)], scale=scale)
        else:
            is_one = compact(factor).key == product([]).key
            result = product([new] if is_one else [new, local], shape=core.shape)
        for call in sums:
            result = total(result, **call.options)
        return result

    return Step(step.user, step.formula, local, factor, carry)


def _free(x: Symbol, g: Symbol) -> bool:
    return all(atom.key != g.key for atom in x.atoms())


def _other_matrix(x: Symbol, g: Symbol) -> Symbol | None:
    """X, from Xᵀ · g, g · Xᵀ or gᵀ · X."""
    for one, other in (x.parts, x.parts[::-1]):
        if _free(other, g) and one.key == g.key:
            return as_symbol(transposed(other))
        if _free(other, g) and is_transpose(one) and one.parts[0].key == g.key:
            return other
    return None


def _slope(x: Symbol, g: Symbol) -> Symbol | None:
    """f, if x is g ⊙ f."""
    if x.key == g.key:
        return product([])
    if isinstance(x, Product):
        if not x.scale:
            return x
        carriers = [part for part in x.parts if not _free(part, g)]
        if len(carriers) == 1 and (slope := _slope(carriers[0], g)) is not None:
            over = [slope if part is carriers[0] else part for part in x.over]
            return product(over, x.under, x.scale) if any(y is slope for y in over) else None
    elif isinstance(x, Sum) or op_of(x) is where:
        terms = x.parts if isinstance(x, Sum) else x.parts[1:]
        slopes = [slope for term in terms if (slope := _slope(term, g)) is not None]
        if len(slopes) == len(terms):
            return add(slopes) if isinstance(x, Sum) else apply(where, [x.parts[0], *slopes], {})
    return None
