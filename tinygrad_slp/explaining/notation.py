"""Formulas and numbers, written as plain text or as LaTeX."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.op import Value
from ..ops import activations, elementwise, indexing, products, reductions, selection
from .names import SUBSCRIPTS, printable
from .symbols import (
    Call,
    Constant,
    Derivative,
    Product,
    Scale,
    Sum,
    Symbol,
    Variable,
    compact,
    is_mask,
    is_transpose,
    op_of,
    product,
    split,
)

SMALL = 8  # An array up to this size is written out in full.

# How tightly a piece of writing holds together. A looser piece than its place allows gets brackets.
LOGIC, COMPARISON, SUM, QUOTIENT, PRODUCT, DERIVATIVE, POWER, ATOM = range(8)
Written = tuple[str, int]

# Each op's own binding, the binding that its inputs need, its text and its LaTeX.
_SIGNS = {
    products.matmul: (PRODUCT, DERIVATIVE, "{} · {}", r"{} \cdot {}"),
    elementwise.sqrt: (POWER, ATOM, "√{}", r"\sqrt{{{}}}"),
    elementwise.abs: (ATOM, LOGIC, "|{}|", r"\left|{}\right|"),
    activations.sigmoid: (ATOM, LOGIC, "σ({})", r"\sigma\left({}\right)"),
    selection.clamp_min: (ATOM, LOGIC, "max({}, {})", r"\max\left({}, {}\right)"),
    selection.clamp_max: (ATOM, LOGIC, "min({}, {})", r"\min\left({}, {}\right)"),
    selection.eq: (COMPARISON, SUM, "{} = {}", "{} = {}"),
    selection.ne: (COMPARISON, SUM, "{} ≠ {}", r"{} \ne {}"),
    selection.lt: (COMPARISON, SUM, "{} < {}", "{} < {}"),
    selection.gt: (COMPARISON, SUM, "{} > {}", "{} > {}"),
    selection.le: (COMPARISON, SUM, "{} ≤ {}", r"{} \leq {}"),
    selection.ge: (COMPARISON, SUM, "{} ≥ {}", r"{} \geq {}"),
    selection.and_: (LOGIC, COMPARISON, "{} and {}", r"{} \wedge {}"),
    selection.or_: (LOGIC, COMPARISON, "{} or {}", r"{} \vee {}"),
    selection.invert: (COMPARISON, ATOM, "not {}", r"\neg {}"),
}
_SUPERSCRIPTS = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_UNSUBSCRIPTED = {subscript: digit for digit, subscript in SUBSCRIPTS.items()}
# MathJax and KaTeX disagree about escapes inside \text, so these are written between the \texts.
_ESCAPES = {c: "\\" + c for c in "$_{}%#&"} | {
    "\\": r"\backslash ",
    "^": r"\hat{\ }",
    "~": r"\sim ",
}


def number(x: Any, digits: int = 3) -> str:
    if isinstance(x, (bool, np.bool_, int, np.integer)) or 10**digits <= abs(float(x)) < 1e6:
        return f"{round(float(x))}".replace("-", "−")
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{float(x) + 0.0:.{digits}g}").replace("-", "−")


def numbers(array: Value) -> str:
    """Three digits of each element. A column is written as a row; a large array is cut short."""
    array = np.asarray(array)
    if array.ndim == 0:
        return number(array[()])
    if array.size > SMALL:
        return f"[{', '.join(map(number, array.flat[:4]))}, …]"
    rows = array.squeeze() if array.size > 1 else array.ravel()
    return f"[{', '.join(map(numbers, rows))}]"


class Notation:
    """Writes formulas with the given names."""

    def __init__(self, names: Mapping[Node, str], latex: bool) -> None:
        self.names, self.latex = names, latex

    def either(self, text: str, latex: str) -> str:
        return latex if self.latex else text

    def words(self, text: str) -> str:
        """Text that stays text."""
        if not self.latex:
            return text
        pieces = re.findall(r"[$_{}%#&\\^~]|[^$_{}%#&\\^~]+", text)
        return "".join(_ESCAPES.get(piece) or rf"\text{{{piece}}}" for piece in pieces)

    def figures(self, text: str) -> str:
        """What `number` or `numbers` wrote."""
        if not self.latex:
            return text
        text = re.sub(r"e(−?\d+)", r"{\\times}10^{\1}", text).replace("−", "-")
        return text.replace("inf", r"\infty").replace("nan", r"\text{nan}").replace("…", r"\ldots")

    def name(self, node: Node) -> str:
        name = self.names[node]
        if not self.latex:
            return name
        if parts := re.fullmatch("([A-Za-z])([0-9]*)", name) or re.fullmatch("(.+?)([₀-₉]+)", name):
            stem, index = parts[1], parts[2].translate(_UNSUBSCRIPTED)
            stem = stem if re.fullmatch("[A-Za-z]", stem) else f"{{{self.words(stem)}}}"
            return f"{stem}_{{{index}}}" if index else stem
        return f"{{{self.words(name)}}}"

    def write(self, x: Symbol, needed: int = LOGIC) -> str:
        text, binding = self._written(x)
        return text if binding >= needed else self._bracketed(text)

    def _bracketed(self, text: str) -> str:
        return self.either(f"({text})", rf"\left({text}\right)")

    def _written(self, x: Symbol) -> Written:
        if isinstance(x, Variable):
            return self.name(x.node), ATOM
        if isinstance(x, Derivative):
            top, bottom = self.name(x.top), self.name(x.bottom)
            text = self.either(
                f"∂{top}/∂{bottom}", rf"\frac{{\partial {top}}}{{\partial {bottom}}}"
            )
            return text + (self.words(" (direct)") if x.direct else ""), DERIVATIVE
        if isinstance(x, Constant):
            text = self._setting(x.value)
            return text, SUM if text[0] in "−-" else POWER if "^" in text else ATOM
        if isinstance(x, Sum):
            text = self.write(x.parts[0], SUM)
            for term in x.parts[1:]:
                negative = split(term)[0] < 0
                sign = self.either(" − ", " - ") if negative else " + "
                text += sign + self.write(product([term], scale=-1) if negative else term, QUOTIENT)
            return text, SUM
        if isinstance(x, Product):
            return self._product(x)
        assert isinstance(x, Call)
        return self._call(x)

    def _setting(self, value: Any) -> str:
        """An argument that is no formula: a number, an index, a shape."""
        if isinstance(value, slice):
            ends = ["" if end is None else self._setting(end) for end in (value.start, value.stop)]
            return ":".join(
                ends + ([self._setting(value.step)] if value.step not in (None, 1) else [])
            )
        if isinstance(value, np.ndarray):
            return self.figures(numbers(value))
        if isinstance(value, (int, float, np.number)) and not isinstance(value, bool):
            return self.figures(number(value, 6))
        return self.words("..." if value is ... else printable(repr(value)))

    def _scale(self, scale: Scale) -> Written:
        if not isinstance(scale, Fraction) or scale.denominator == 1:
            return self._written(Constant(float(scale)))
        top, bottom = scale.as_integer_ratio()
        return self.either(f"{top}/{bottom}", rf"\frac{{{top}}}{{{bottom}}}"), QUOTIENT

    def _product(self, x: Product) -> Written:
        if x.scale < 0:
            return self.either("−", "-") + self.write(product([x], scale=-1), QUOTIENT), SUM
        stretched = compact(x).size != x.size or (x.ndim and not x.parts)
        ones = x.shape if stretched else None
        if not x.under:
            return self._factors(x.scale, x.over, ones)
        above, below = x.scale.as_integer_ratio() if isinstance(x.scale, Fraction) else (x.scale, 1)
        top, holds = self._factors(above, x.over, ones)
        bottom, binding = self._factors(below, x.under, None)
        if self.latex:
            return rf"\frac{{{top}}}{{{bottom}}}", DERIVATIVE
        top = top if holds >= PRODUCT and holds != DERIVATIVE else f"({top})"
        return f"{top} / {bottom if binding > DERIVATIVE else f'({bottom})'}", QUOTIENT

    def _factors(self, scale: Scale, factors: Sequence[Symbol], ones: Any) -> Written:
        """As 2a(1 − a) where that is clear; else with ⊙ between arrays, and · next to a scalar."""
        repeats: dict[Any, list[Symbol]] = {}
        for factor in factors:
            repeats.setdefault(factor.key, []).append(factor)
        if scale == 1 and len(factors) == 1 and not is_mask(factors[0]) and ones is None:
            return self._written(factors[0])
        text, scalar, tight = "", True, False
        for factor, *others in repeats.values():
            if is_mask(factor):
                piece = self.either("[{}]", r"\left[{}\right]").format(self.write(factor))
            elif others:
                piece = self._power(factor, Constant(len(others) + 1))
            else:
                alone = len(factors) == 1 and op_of(factor) is products.matmul
                piece = self.write(factor, PRODUCT if alone else DERIVATIVE)
            of_values = not any(isinstance(atom, Derivative) for atom in factor.atoms())
            if text and not (tight and isinstance(factor, Sum) and of_values):
                text += self._times(scalar or not factor.ndim)
            text, scalar = text + piece, scalar and not factor.ndim
            tight = isinstance(factor, (Variable, Sum)) and not is_mask(factor)
        if ones is not None:
            text += (self._times(scalar) if text else "") + self.words(
                f"ones{ones}".replace(",)", ")")
            )
        if not text:
            return self._scale(scale)
        if scale == 1:
            return text, PRODUCT if len(repeats) + (ones is not None) > 1 else POWER
        front, binding = self._scale(scale)
        if self.latex:
            return front + (
                r" \cdot " if re.match(r"\W*(text.)?\d", text) else r"\,"
            ) + text, PRODUCT
        touching = "e" not in front and re.match(r"[(√]|[^\W\de]\d*[²³]?\b", text)
        gap = " · " if text[0].isdigit() else "" if touching else " "
        return (front if binding >= POWER else f"({front})") + gap + text, PRODUCT

    def _times(self, by_scalar: bool) -> str:
        return self.either(" · ", r" \cdot ") if by_scalar else self.either(" ⊙ ", r" \odot ")

    def _power(self, base: Symbol, exponent: Symbol) -> str:
        below, above = self.write(base, ATOM), self.write(exponent)
        if self.latex:
            return f"{{{below}}}^{{{above}}}"
        if isinstance(exponent, Constant) and re.fullmatch(r"−?\d+", above):
            return below + above.translate(_SUPERSCRIPTS)
        return f"{below}^{self.write(exponent, ATOM)}"

    def _call(self, x: Call) -> Written:
        op, first = x.op, x.parts[0]
        if is_transpose(x):
            return self.either("{}ᵀ", r"{{{}}}^{{\top}}").format(self.write(first, ATOM)), POWER
        if op is elementwise.pow:
            return self._power(*x.parts), POWER
        if op is indexing.index:
            return self.write(first, ATOM) + self._key(x), ATOM
        if op in _SIGNS:
            binding, needed, text, latex = _SIGNS[op]
            needed = LOGIC if self.latex and op is elementwise.sqrt else needed
            return self.either(text, latex).format(
                *[self.write(y, needed) for y in x.parts]
            ), binding
        name, parts = self.words(printable(op.name)), list(x.parts)
        options = {key: x.options[key] for key in x.options if key not in ("keepdims", "dtype")}
        if op is reductions.total or op is reductions.mean:
            name = self.either("Σ", r"\sum\nolimits") if op is reductions.total else name
            parts = [product(parts)]  # A mask counts as 0 or 1, and gets its brackets.
            axes = ",".join(map(str, options.pop("axis")))
            if x.size != 1:
                name += self.either(axes.translate(SUBSCRIPTS), f"_{{{axes}}}")
        elif op is elementwise.cast:
            name = self.words(x.dtype.name)
        arguments = [self.write(part) for part in parts]
        for key, value in options.items():
            if key == "key" and isinstance(value, tuple):
                arguments.append(self.words("at ") + self._key(x))
            else:
                value = value[0] if key == "axis" and np.shape(value) == (1,) else value
                arguments.append(self.words(f"{key}=") + self._setting(value))
        return name + self._bracketed(", ".join(arguments)), ATOM

    def _key(self, x: Call) -> str:
        key = x.options["key"]
        key = key[:-1] if len(key) > 1 and key[-1] is ... else key
        return "[" + ", ".join(map(self._setting, key)) + "]"
