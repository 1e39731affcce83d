"""A few elements in a vector register, and the LLVM instructions that act on them all at once."""

import functools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from .assembly import Function

DType = np.dtype[Any]

REGISTER_BYTES = 32
BOOL, BYTE = np.dtype(bool), np.dtype("u1")

_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


@functools.cache
def element_type(dtype: DType) -> str:
    """LLVM's name for the type of one lane."""
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def filled(code: Function, number: float, dtype: DType, width: int) -> "Lanes":
    """A constant in every lane."""
    if dtype.kind == "f":  # LLVM spells every float as the bits of a double.
        literal = "0x" + struct.pack(">d", dtype.type(number)).hex()
    else:
        literal = str(int(number))
    return Lanes(code, f"splat ({element_type(dtype)} {literal})", dtype, width)


class Lanes:
    """The name of a vector in a function. Arithmetic on it appends instructions to the function."""

    __slots__ = ("code", "dtype", "name", "type", "width")

    def __init__(self, code: Function, name: str, dtype: DType, width: int) -> None:
        self.code, self.name, self.dtype, self.width = code, name, dtype, width
        self.type = f"<{width} x {element_type(dtype)}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def named(self, name: str) -> "Lanes":
        """Another vector of the same type."""
        return Lanes(self.code, name, self.dtype, self.width)

    def like(self, other: "Lanes | float") -> "Lanes":
        """A number as a vector of the same type."""
        if isinstance(other, Lanes):
            return other
        return filled(self.code, other, self.dtype, self.width)

    def binary(self, operation: str, other: "Lanes | float") -> "Lanes":
        """The result of one of LLVM's instructions with two operands."""
        return self.named(self.code.value(f"{operation} {self}, {self.like(other).name}"))

    def __add__(self, other: "Lanes | float") -> "Lanes":
        return self.binary({"f": "fadd", "b": "or"}.get(self.dtype.kind, "add"), other)

    def __sub__(self, other: "Lanes | float") -> "Lanes":
        return self.binary("fsub" if self.dtype.kind == "f" else "sub", other)

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        return self.binary({"f": "fmul", "b": "and"}.get(self.dtype.kind, "mul"), other)

    def __truediv__(self, other: "Lanes | float") -> "Lanes":
        return self.binary("fdiv", other)

    def __and__(self, other: "Lanes | float") -> "Lanes":
        return self.binary("and", other)

    def __or__(self, other: "Lanes | float") -> "Lanes":
        return self.binary("or", other)

    def compare(self, sign: str, other: "Lanes | float") -> "Lanes":
        """As in NumPy, only != is true of a NaN."""
        if self.dtype.kind == "f":
            test = "fcmp u" if sign == "!=" else "fcmp o"
        elif sign in ("==", "!="):
            test = "icmp "
        else:
            test = "icmp s" if self.dtype.kind == "i" else "icmp u"
        name = self.code.value(f"{test}{_COMPARISONS[sign]} {self}, {self.like(other).name}")
        return Lanes(self.code, name, BOOL, self.width)

    def unless(self, condition: "Lanes", other: "Lanes | float") -> "Lanes":
        """`other` where the condition holds, and these lanes elsewhere."""
        return self.named(self.code.value(f"select {condition}, {self.like(other)}, {self}"))

    def intrinsic(self, name: str, *others: "Lanes | float") -> "Lanes":
        """One of LLVM's own functions of floats, such as sqrt."""
        function = f"llvm.{name}.v{self.width}f{8 * self.dtype.itemsize}"
        arguments = [self.name, *(self.like(other).name for other in others)]
        return self.named(self.code.call(function, self.type, arguments))

    def times_plus(self, factor: "Lanes | float", term: "Lanes | float") -> "Lanes":
        """self * factor + term, in one instruction where the CPU has it."""
        return self.intrinsic("fmuladd", factor, term)

    def lane(self, position: int) -> str:
        """The name of one element."""
        return self.code.value(f"extractelement {self}, i32 {position}")

    def with_lane(self, position: int, element: str) -> "Lanes":
        """These lanes, with one replaced."""
        operands = f"{self}, {element_type(self.dtype)} {element}, i32 {position}"
        return self.named(self.code.value(f"insertelement {operands}"))

    def picked(self, positions: Sequence[int], other: "Lanes | None" = None) -> "Lanes":
        """The lanes at these positions, among ours followed by the other's."""
        mask = "zeroinitializer"
        if any(positions):
            mask = f"<{', '.join(f'i32 {position}' for position in positions)}>"
        operands = f"{self}, {other or self.named('poison')}, <{len(positions)} x i32> {mask}"
        name = self.code.value(f"shufflevector {operands}")
        return Lanes(self.code, name, self.dtype, len(positions))

    def _converted(self, operation: str, dtype: DType) -> "Lanes":
        name = self.code.value(f"{operation} {self} to <{self.width} x {element_type(dtype)}>")
        return Lanes(self.code, name, dtype, self.width)

    def bits_as(self, dtype: DType) -> "Lanes":
        """The same bits, read as another dtype of the same size."""
        return self._converted("bitcast", dtype)

    def cast(self, dtype: DType) -> "Lanes":
        """As `astype` does, except from floats to integers."""
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.compare("!=", 0)
        is_signed, is_wider = self.dtype.kind == "i", dtype.itemsize > self.dtype.itemsize
        if self.dtype.kind == "f":
            return self._converted("fpext" if is_wider else "fptrunc", dtype)
        if dtype.kind == "f":
            return self._converted("sitofp" if is_signed else "uitofp", dtype)
        if is_wider or self.dtype == BOOL:
            return self._converted("sext" if is_signed else "zext", dtype)
        return self._converted(
            "trunc" if dtype.itemsize < self.dtype.itemsize else "bitcast", dtype
        )
