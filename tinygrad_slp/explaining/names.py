"""What to call each value: its given name, else its path in the model, else its variable."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..checks.warning import users_frame
from ..engine.graph import Node
from ..engine.tensor import Tensor
from ..nn.module import Module

SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LARGEST_CONTAINER = 100


def names_of(nodes: list[Node]) -> dict[Node, str]:
    """A name for each node that has one. Different values with the same name become h₁, h₂, …"""
    variables = list(_callers_variables())
    known: dict[int, str] = {}  # By the id of a node, a tensor or an array.
    for name, value in (*_paths(variables, set(nodes)), *variables):
        known.setdefault(id(value), name)
        if isinstance(value, Tensor) and value.node:
            known.setdefault(id(value.node), name)

    tracked = {node.inputs[position] for node in nodes for position in node.tracked}
    bearers: dict[str, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        links = () if node.op else (node.tensor_ref, *node.options["origins"])
        sources = [x for link in links if link and (x := link()) is not None] or [node]
        found = next((known[id(x)] for x in (node, *sources) if id(x) in known), None)
        if given := node.name or found:
            # Each use of a NumPy array makes a copy of it, but they all are the one constant.
            bearers[printable(given)][id(node if node in tracked else sources[-1])].append(node)

    names = {}
    for name, values in bearers.items():
        suffixed = (name + str(i).translate(SUBSCRIPTS) for i in range(1, len(nodes) + 1))
        for copies in values.values():
            unique = name if len(values) == 1 else next(x for x in suffixed if x not in bearers)
            names.update(dict.fromkeys(copies, unique))
    return names


def printable(name: str) -> str:
    """On one line, with control characters written out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def _callers_variables() -> Iterator[tuple[str, Any]]:
    """Locals, then globals, then the items of the short lists and dicts among them."""
    frame = users_frame()[0]
    scope = [*frame.f_locals.items(), *frame.f_globals.items()]
    # A notebook keeps its earlier results in _, _1, Out and the like.
    variables = [item for item in scope if not re.fullmatch(r"_+\d*|_oh|Out|@.*", str(item[0]))]
    yield from variables
    for name, value in variables:
        if type(value) in (list, tuple, dict) and len(value) <= _LARGEST_CONTAINER:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}[{k!r}]", item) for k, item in items if type(k) in (int, str))


def _paths(variables: list[tuple[str, Any]], nodes: set[Node]) -> list[tuple[str, Tensor]]:
    """Parameters and buffers by path. If there are several models, each one's variable leads."""
    models = [(name, value) for name, value in variables if isinstance(value, Module)]
    models.sort(key=lambda item: -len(list(item[1].modules())))  # A model before its own layers.
    found: dict[Node, tuple[str, str, Tensor]] = {}
    for name, model in models:
        for path, member in (*model.named_parameters(), *model.named_buffers()):
            if member.node in nodes:
                found.setdefault(member.node, (name, path, member))
    several = len({name for name, _, _ in found.values()}) > 1
    return [(f"{name}.{path}" if several else path, x) for name, path, x in found.values()]
