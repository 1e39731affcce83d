"""`explain`: the chain rule from a loss to one tensor, set out as a teacher would write it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..engine.graph import Node
from ..engine.op import Value
from ..engine.tensor import Tensor
from ..walks.history import history, values_of
from ..walks.partial import on_paths
from .derivation import Derivation
from .names import names_of
from .notation import SMALL, Notation, numbers
from .readings import gradients_of, tracked_node
from .symbols import Derivative, Product, Symbol, Values, Variable, add, compact

MOST_OPERATIONS = 1000  # Between the target and the loss.
_LONGEST_COMPOSED_CHAIN = 5
_LONGEST_HEADING = 8
_MOST_SIDE_DEFINITIONS = 20
_WIDEST_COLUMN = 64


@dataclass
class Line:
    """`subject = formula`, which comes to `value`. A constant has no formula."""

    subject: Symbol
    formula: Symbol | None
    value: Value = None


@dataclass(repr=False, eq=False)
class Explanation:
    """Prints as text, and shows as LaTeX in a notebook."""

    heading: list[list[Derivative]]  # The chain rule, as a sum of products.
    lines: list[Line]  # Each uses only those before it, and the last is the gradient asked for.
    definitions: list[Line]  # Of the values that had to be numbered.
    names: dict[Node, str]
    note: str

    @property
    def gradient(self) -> Value:
        """The result as an array, or None if the values that it needs are gone."""
        return self.lines[-1].value

    def _rows(self, notation: Notation) -> Iterator[tuple[bool, str, str, str, str]]:
        """Whether each row is indented, its two sides, its shape and its numbers."""
        *working, result = self.lines
        subject, dots = notation.write(result.subject), notation.either("⋯", r"\cdots")
        if working:
            times = notation.either(" · ", r" \cdot ")
            terms = [times.join(_ends(list(map(notation.write, x)), dots)) for x in self.heading]
            yield False, subject, " + ".join(_ends(terms, dots)), "", ""
        yield from ((True, *_cells(line, notation)) for line in working)
        _, formula, shape, figures = _cells(result, notation)
        if result.value is not None:
            figures = notation.figures(numbers(result.value))
            formula += "" if figures == formula else f" = {figures}"
        complete = result.value is not None and result.subject.size <= SMALL
        yield False, subject, formula, "" if complete else shape, ""
        if self.definitions:
            yield False, notation.words("where"), "", "", ""
            yield from ((True, *_cells(line, notation)) for line in self.definitions)

    def __repr__(self) -> str:
        rows = [
            (indented, "  " * indented + " = ".join(filter(None, sides)), shape, figures)
            for indented, *sides, shape, figures in self._rows(Notation(self.names, latex=False))
        ]
        widths = [len(left) for indented, left, _, _ in rows if indented]
        width = max((n for n in widths if n <= _WIDEST_COLUMN), default=0)
        shape_width = max(len(shape) for _, _, shape, _ in rows)
        lines = [f"{left:{width}}     {shape:{shape_width}}   {x}" for _, left, shape, x in rows]
        return "\n".join(line.rstrip() for line in [*lines, self.note] if line)

    def _repr_latex_(self) -> str:
        notation = Notation(self.names, latex=True)
        rows = [
            f"{left} &{'= ' if right else ''}{right} && {shape} && {figures}"
            for _, left, right, shape, figures in self._rows(notation)
        ]
        table = "\\begin{aligned}\n" + " \\\\[4pt]\n".join(rows) + "\n\\end{aligned}"
        note = [
            notation.words(sentence) for sentence in self.note.replace(". ", ".\n").splitlines()
        ]
        return "$$\\begin{gathered}\n" + " \\\\\n".join([table, *note]) + "\n\\end{gathered}$$"


def _ends(items: list[str], dots: str) -> list[str]:
    return items if len(items) <= _LONGEST_HEADING else [*items[:3], dots, *items[-2:]]


def _cells(line: Line, notation: Notation) -> tuple[str, str, str, str]:
    formula = None if line.formula is None else compact(line.formula)
    is_number = isinstance(formula, Product) and not formula.parts
    is_large_input = isinstance(formula, Variable) and formula.size > SMALL
    shown = line.value is not None and not is_number and not is_large_input
    return (
        notation.write(line.subject),
        notation.words("a given value") if formula is None else notation.write(formula),
        notation.words(f"shape {line.subject.shape}") if line.subject.ndim else "",
        notation.figures(numbers(line.value)) if shown else "",
    )


def explain(loss: Tensor, target: Tensor) -> Explanation:
    """The derivation of ∂loss/∂target, with its numbers. It changes no gradient and frees nothing.

    The formulas are those of the ops' own rules, so they are what `backward()` computes.
    """
    root, leaf = tracked_node(loss, "loss"), tracked_node(target, "target")
    if loss.numel() != 1:
        raise ValueError(
            f"explain needs a scalar loss, not shape {loss.shape}. Reduce it with .mean() or "
            ".sum(), or pick one element. The loss comes first: explain(loss, w)."
        )
    nodes, on_path = history([root]), on_paths([leaf], [root])
    if root not in on_path:
        raise ValueError(
            "The loss does not depend on the target. Pass the very tensor that the loss was "
            "computed from (not a copy, a slice or a later value), and look for a detach() or "
            "no_grad between them; a compiled step's loss has no graph either. The loss comes "
            "first: explain(loss, w)."
        )
    if len(on_path) - 1 > MOST_OPERATIONS:
        raise ValueError(
            f"There are {len(on_path) - 1:,} operations between the target and the loss, and "
            f"explain writes out at most {MOST_OPERATIONS:,}. Choose a target nearer to the loss, "
            "or run fewer layers or time steps."
        )
    names = names_of(nodes)
    derivation = Derivation(nodes, [node for node in nodes if node in on_path], names)
    heading, lines = _chain_rule(derivation, leaf)
    definitions = _definitions(derivation, lines, names)
    taken = set(names.values())
    free_names = (f"t{i}" for i in itertools.count(1) if f"t{i}" not in taken)
    names |= {line.subject.key: next(free_names) for line in definitions}

    gradients = gradients_of(root, {leaf, *derivation.steps}, on_path)
    if isinstance(gradients, str):
        return Explanation(heading, lines, definitions, names, gradients)
    # Gradients come from the same walk as backward()'s; only the rest is evaluated from formulas.
    known: dict[object, Value] = {root: loss.array}
    known |= values_of(nodes).items()
    known |= {Derivative(root, x, x.shape).key: value for x, value in gradients.items()}
    for line in lines + definitions:
        line.value = _value(line, known)
    return Explanation(heading, lines, definitions, names, "")


def _chain_rule(derivation: Derivation, target: Node) -> tuple[list[list[Derivative]], list[Line]]:
    root, steps = derivation.root, derivation.steps
    if target is root:
        return [], [Line(Derivative(root, root, root.shape), derivation.gradient(root))]
    single = all(len(arriving) == 1 for arriving in steps.values())
    short = single and len(steps) <= _LONGEST_COMPOSED_CHAIN
    # In a short chain, a gradient between two local factors needs no line of its own.
    composable = {step.user for (step,) in steps.values() if step.carry} if short else set()
    composed: dict[Node, Symbol] = {}
    lines = []
    for node, arriving in steps.items():
        terms = []
        for step in arriving:
            if step.local is not None and step.carry:
                lines.append(Line(step.local, step.factor))
                terms.append(step.carry(composed.get(step.user, derivation.gradient(step.user))))
            elif step.user is root and len(arriving) > 1:
                lines.append(Line(Derivative(root, node, node.shape, direct=True), step.formula))
                terms.append(lines[-1].subject)
            else:
                terms.append(step.formula)
        if node in composable and arriving[0].carry:
            composed[node] = terms[0]
        else:
            lines.append(Line(derivation.gradient(node), add(terms)))

    if single:
        return [[Derivative(step.user, node, ()) for node, (step,) in steps.items()]], lines
    heading = [
        [Derivative(root, target, (), direct=True)]
        if step.user is root
        else [Derivative(root, step.user, ()), Derivative(step.user, target, ())]
        for step in steps[target]
    ]
    return heading, lines


def _definitions(derivation: Derivation, lines: list[Line], names: dict[Node, str]) -> list[Line]:
    """A line for each unnamed value that is mentioned, oldest first."""
    pending = [derivation.root, *derivation.steps, *(x for line in lines for x in _mentions(line))]
    most = len(set(pending)) + _MOST_SIDE_DEFINITIONS
    found: dict[Node, Line] = {}
    for node in pending:  # It grows as definitions mention other values.
        if node not in names and node not in found:
            defined = node.op is not None and len(found) < most
            found[node] = Line(Variable(node), derivation.definition(node) if defined else None)
            pending += _mentions(found[node])
    return [found[node] for node in sorted(found, key=lambda node: node.created)]


def _mentions(line: Line) -> list[Node]:
    atoms = () if line.formula is None else line.formula.atoms()
    return [atom.node for atom in atoms if isinstance(atom, Variable)]


@np.errstate(all="ignore")
def _value(line: Line, known: Values) -> Value:
    recorded = isinstance(line.subject, Variable) or line.subject.key in known
    source = line.subject if recorded or line.formula is None else line.formula
    try:
        return np.broadcast_to(source.evaluate(known), line.subject.shape).copy()
    except KeyError:  # It quotes a value that no rule needs and that has been overwritten.
        return None
