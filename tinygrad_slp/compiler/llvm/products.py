"""The routines for matrix products."""

import math
from typing import NamedTuple

from .assembly import Index
from .lanes import REGISTER_BYTES, filled
from .loops import pieces
from .memory import Body, Operand
from .sums import Totals, accumulated

_ACCUMULATORS = 12  # Of 16 registers; the rest hold the operands.
_TALLEST_TILE = 10
_LONGEST_RUN = 256


class Product(NamedTuple):
    """out = a @ b, where the elements of each row of b lie side by side."""

    a: Operand
    b: Operand
    out: Operand

    def write(self, code: Body) -> None:
        """Append the routine to a function."""
        rows, columns = self.out.shape
        register = REGISTER_BYTES // self.out.dtype.itemsize
        panel = register * (3 if math.ceil(columns / register) % 3 == 0 else 2)
        for column, width in code.blocks(columns, panel):
            spans = pieces(width, register, columns > width)
            for row, height in code.blocks(rows, _tile_height(rows, len(spans))):
                self._write_tile(code, row, height, column, spans)

    def _write_tile(
        self, code: Body, row: Index, height: int, column: Index, spans: list[tuple[int, int]]
    ) -> None:
        """Keep a tile of the result in registers while running along the shared axis."""
        a, b, out = self.a._replace(strides=(*self.a.strides, 0)), self.b, self.out
        cells = [(i, start, width) for i in range(height) for start, width in spans]

        def add(k: Index, totals: Totals) -> Totals:
            right = {x: code.load(b.shifted(0, x), (k, column), width) for x, width in spans}
            sums: Totals = []
            for i in range(height):
                left = code.load(a.shifted(i), (row, k), 1)
                for start, width in spans:
                    sums.append(
                        left.picked([0] * width).times_plus(right[start], totals[len(sums)])
                    )
            return sums

        zeros = [filled(code, 0, out.dtype, width) for _, _, width in cells]
        totals = accumulated(code, zeros, range(a.shape[1]), add, _LONGEST_RUN)
        for (i, start, _), total in zip(cells, totals):
            code.store(out.shifted(i, start), (row, column), total)


def _tile_height(rows: int, registers_wide: int) -> int:
    """As tall as the registers allow, or a little less if that leaves no rows over."""
    most = min(_ACCUMULATORS // registers_wide, _TALLEST_TILE, rows)
    return next((n for n in range(most, (2 * most - 1) // 3, -1) if rows % n == 0), most)
