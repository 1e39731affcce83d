"""Arithmetic on several elements at once, written as LLVM instructions.

Each function here does what the NumPy function of the same name does, NaN included.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

INDEX, LANE, BIT = ir.IntType(64), ir.IntType(32), ir.IntType(1)
BOOL = np.dtype(bool)


def stored_type(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


def vector_type(dtype: np.dtype[Any], count: int) -> Any:
    return ir.VectorType(BIT if dtype.kind == "b" else stored_type(dtype), count)


class Lanes(NamedTuple):
    """A few elements of one dtype in a vector register."""

    builder: Any
    value: Any
    dtype: np.dtype[Any]

    @property
    def width(self) -> int:
        return int(self.value.type.count)

    def like(self, other: "Lanes | float") -> "Lanes":
        if isinstance(other, Lanes):
            return other
        return filled(self.builder, other, self.dtype, self.width)

    def holding(self, value: Any) -> "Lanes":
        return self._replace(value=value)

    def emit(self, for_floats: str, for_integers: str, other: "Lanes | float") -> "Lanes":
        operation = getattr(self.builder, for_floats if self.dtype.kind == "f" else for_integers)
        return self.holding(operation(self.value, self.like(other).value))

    def plus(self, other: "Lanes | float") -> "Lanes":
        return self.emit("fadd", "or_" if self.dtype == BOOL else "add", other)

    def minus(self, other: "Lanes | float") -> "Lanes":
        return self.emit("fsub", "sub", other)

    def times(self, other: "Lanes | float") -> "Lanes":
        return self.emit("fmul", "mul", other)

    def over(self, other: "Lanes | float") -> "Lanes":
        return self.emit("fdiv", "sdiv", other)

    def compare(self, sign: str, other: "Lanes | float") -> "Lanes":
        builder = self.builder
        if self.dtype.kind == "f":
            test = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        else:
            test = builder.icmp_signed if self.dtype.kind == "i" else builder.icmp_unsigned
        return Lanes(builder, test(sign, self.value, self.like(other).value), BOOL)

    def unless(self, condition: "Lanes", other: "Lanes | float") -> "Lanes":
        return self.holding(
            self.builder.select(condition.value, self.like(other).value, self.value)
        )

    def intrinsic(self, name: str, *others: "Lanes | float") -> "Lanes":
        values = [self.value, *(self.like(other).value for other in others)]
        name = f"llvm.{name}.v{self.width}f{8 * self.dtype.itemsize}"
        return self.holding(_call(self.builder, name, values))

    def picked(self, positions: Sequence[int]) -> "Lanes":
        mask = ir.Constant(ir.VectorType(LANE, len(positions)), list(positions))
        return self.holding(self.builder.shuffle_vector(self.value, self.value, mask))

    def bits_as(self, dtype: np.dtype[Any]) -> "Lanes":
        value = self.builder.bitcast(self.value, vector_type(dtype, self.width))
        return Lanes(self.builder, value, dtype)

    def cast(self, dtype: np.dtype[Any]) -> "Lanes":
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.compare("!=", 0)
        signed, wider = self.dtype.kind == "i", dtype.itemsize >= self.dtype.itemsize
        if self.dtype.kind == "f":
            operation = "fpext" if wider else "fptrunc"
        elif dtype.kind == "f":
            operation = "sitofp" if signed else "uitofp"
        else:
            operation = "trunc" if not wider else "sext" if signed else "zext"
        value = getattr(self.builder, operation)(self.value, vector_type(dtype, self.width))
        return Lanes(self.builder, value, dtype)


def filled(builder: Any, number: float, dtype: np.dtype[Any], width: int) -> Lanes:
    element = float(number) if dtype.kind == "f" else int(number)
    return Lanes(builder, ir.Constant(vector_type(dtype, width), [element] * width), dtype)


def _call(builder: Any, name: str, values: list[Any]) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return builder.call(function, values)


def _one_by_one(name: str) -> Callable[..., Lanes]:
    """A function of the C maths library, which has no vector form."""

    def apply(x: Lanes, *others: Lanes) -> Lanes:
        result = x.value
        for lane in map(LANE, range(x.width)):
            elements = [x.builder.extract_element(each.value, lane) for each in (x, *others)]
            value = _call(x.builder, name + "f" * (x.dtype.itemsize == 4), elements)
            result = x.builder.insert_element(result, value, lane)
        return x.holding(result)

    return apply


def _at_most(x: Lanes, limit: float) -> Lanes:
    return x.unless(x.like(limit).compare("<", x), limit)


def _within(x: Lanes, limit: float) -> Lanes:
    return _at_most(x.unless(x.compare("<", -limit), -limit), limit)


def _split_exp(x: Lanes) -> tuple[Lanes, Lanes]:
    """n and q, where exp(x) = 2**n * (1 + q). n is an integer."""
    info, integer = np.finfo(x.dtype), np.dtype(f"i{x.dtype.itemsize}")
    # Adding this number rounds to an integer, and leaves that in the lowest bits.
    rounder = x.like(1.5 * 2.0**info.nmant)
    shifted = x.intrinsic("fmuladd", 1 / math.log(2), rounder)
    n = shifted.minus(rounder)
    # ln 2 in two parts, the first so short that n times it is exact.
    rest = n.intrinsic("fmuladd", -0.693359375, x)
    rest = n.intrinsic("fmuladd", 2.1219444005469058e-4, rest)
    # |rest| < 0.35, so this many terms of the Taylor series reach full precision.
    terms = 7 if x.dtype.itemsize == 4 else 13
    series = x.like(1 / math.factorial(terms))
    for power in range(terms - 1, 0, -1):
        series = series.intrinsic("fmuladd", rest, 1 / math.factorial(power))
    return shifted.bits_as(integer).minus(rounder.bits_as(integer)), series.times(rest)


def _two_to(n: Lanes, dtype: np.dtype[Any]) -> Lanes:
    info = np.finfo(dtype)
    return n.plus(info.maxexp - 1).emit("", "shl", info.nmant).bits_as(dtype)


def _exp(x: Lanes) -> Lanes:
    n, q = _split_exp(_within(x, np.finfo(x.dtype).maxexp))
    # In two halves, so that the result can overflow or fade away as it should.
    half = n.emit("", "ashr", 1)
    return q.plus(1).times(_two_to(half, x.dtype)).times(_two_to(n.minus(half), x.dtype))


def _modest_expm1(x: Lanes) -> Lanes:
    """For x from -40 to 40."""
    n, q = _split_exp(x)
    scale = _two_to(n, x.dtype)
    return scale.intrinsic("fmuladd", q, scale.minus(1))


def _tanh(x: Lanes) -> Lanes:
    grown = _modest_expm1(_at_most(x.plus(x).intrinsic("fabs"), 40))
    return grown.over(grown.plus(2)).intrinsic("copysign", x)


def _extreme(sign: str) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda a, b: b.unless(a.compare(sign, b).plus(a.compare("!=", a)), a)


def _remainder(a: Lanes, b: Lanes) -> Lanes:
    rest = _one_by_one("fmod")(a, b)
    wrong_side = rest.compare("<", 0).compare("!=", b.compare("<", 0)).times(rest.compare("!=", 0))
    return rest.unless(wrong_side, rest.plus(b))


def _comparison(sign: str) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda a, b: a.compare(sign, b)


def _intrinsic(name: str) -> Callable[[Lanes], Lanes]:
    return lambda x: x.intrinsic(name)


Table = dict[Any, Callable[..., Lanes]]

FOR_ALL: Table = {
    np.copyto: lambda x: x,
    np.where: lambda condition, a, b: b.unless(condition, a),
    np.add: Lanes.plus,
    np.subtract: Lanes.minus,
    np.multiply: Lanes.times,
    np.square: lambda x: x.times(x),
    np.negative: lambda x: x.times(-1),
    np.maximum: _extreme(">"),
    np.minimum: _extreme("<"),
    np.equal: _comparison("=="),
    np.not_equal: _comparison("!="),
    np.less: _comparison("<"),
    np.less_equal: _comparison("<="),
    np.greater: _comparison(">"),
    np.greater_equal: _comparison(">="),
    np.logical_and: lambda a, b: a.cast(BOOL).times(b.cast(BOOL)),
    np.logical_or: lambda a, b: a.cast(BOOL).plus(b.cast(BOOL)),
    np.bitwise_and: lambda a, b: a.emit("", "and_", b),
    np.bitwise_or: lambda a, b: a.emit("", "or_", b),
    np.bitwise_xor: lambda a, b: a.emit("", "xor", b),
    np.invert: lambda x: x.emit("", "xor", 1 if x.dtype == BOOL else -1),
}
FOR_FLOATS: Table = {
    np.divide: Lanes.over,
    np.reciprocal: lambda x: x.like(1).over(x),
    np.sign: lambda x: x.unless(x.compare(">", 0), 1).unless(x.compare("<", 0), -1),
    np.absolute: _intrinsic("fabs"),
    np.sqrt: _intrinsic("sqrt"),
    np.floor: _intrinsic("floor"),
    np.ceil: _intrinsic("ceil"),
    np.rint: _intrinsic("rint"),
    np.isnan: lambda x: x.compare("!=", x),
    np.isfinite: lambda x: x.intrinsic("fabs").compare("<", math.inf),
    np.exp: _exp,
    np.expm1: lambda x: _modest_expm1(_within(x, 40)).unless(x.compare(">", 40), _exp(x)),
    np.tanh: _tanh,
}
# NumPy is faster at these, except on a few elements.
FOR_FEW_FLOATS: Table = {
    np.log: _one_by_one("log"),
    np.log1p: _one_by_one("log1p"),
    np.sin: _one_by_one("sin"),
    np.cos: _one_by_one("cos"),
    np.power: _one_by_one("pow"),
    np.remainder: _remainder,
}
FUNCTIONS = FOR_ALL | FOR_FLOATS | FOR_FEW_FLOATS
