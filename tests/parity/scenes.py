"""Strategies for the variables that the programs under test may name."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

VALUES = {
    "smooth": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(-2, 4, shape) / 2,
    "extreme": lambda rng, shape: rng.choice([-1e4, -100, -30, 0, 0.5, 30, 100, 1e4], shape),
    "special": lambda rng, shape: rng.choice([-np.inf, np.inf, np.nan, 0, -1, 2], shape),
}


class Untracked(NamedTuple):
    """Floats that are to become a tensor without `requires_grad`."""

    array: np.ndarray


class Scene(dict):
    """Prints as the call that makes it, which is shorter than its many arrays."""

    def __init__(self, shape, kind, dtype, seed):
        self.arguments = (shape, kind, dtype, seed)
        rng = np.random.default_rng(seed)
        ndim, shape = len(shape), tuple(shape)

        def numbers(*shape):
            return np.asarray(VALUES[kind](rng, shape)).astype(dtype)

        def below(stop, shape):
            return np.asarray(rng.integers(0, max(stop, 1), shape))

        def pick(*choices):
            return choices[rng.integers(len(choices))]

        def fractions(shape):
            ends = rng.integers(0, 3, shape) / 2
            return np.asarray(ends if kind == "ties" else rng.uniform(0.05, 0.95, shape), dtype)

        dim, dim2 = rng.integers(-max(ndim, 1), max(ndim, 1), 2).tolist()
        order = [i - pick(0, ndim) for i in rng.permutation(ndim).tolist()]
        length, last = (shape[dim], shape[-1]) if ndim else (1, 1)
        class_axis = min(ndim - 1, 1)
        classes = shape[class_axis] if ndim else 1
        self.update(
            shape=shape,
            x=numbers(*shape),
            z=numbers(*shape),
            y=numbers(*[pick(1, n) for n in shape[rng.integers(ndim + 1) :]]),
            vector=numbers(last),
            matrix=numbers(last, pick(1, 2, 3)),
            batch=numbers(pick(1, *shape[-3:-2]), last, 2),
            p=fractions(shape),
            q=fractions(shape),
            mask=below(2, shape).astype(bool),
            row_mask=below(2, shape[:1]).astype(bool),
            rows=below(2 * shape[0], pick(0, 1, 4)) - shape[0] if ndim else below(1, 1),
            index=below(length, [pick(n, min(n, 1)) for n in shape]),
            shuffle=np.argsort(rng.random(shape), dim).reshape(shape),
            labels=below(classes, [n for i, n in enumerate(shape) if i != class_axis]),
            dim=dim,
            dim2=dim2,
            dims=tuple(order[: pick(1, 2, 3)]),
            order=order,
            keep=pick(False, True),
            flag=pick(False, True),
            k=int(rng.integers(length + 1)),
            c=pick(0.5, 2, -1.5, 1, 0, 3.0),
            reduction=pick("mean", "sum", "none"),
            classes=classes,
            w=pick(None, Untracked(np.arange(1, classes + 1, dtype=dtype))),
            last=last,
        )

    def __repr__(self):
        return f"Scene{self.arguments}"

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))


def scenes(kinds=("smooth", "ties"), dims=(0, 3), sides=(2, 3, 1, 4, 5, 0)):
    """Any shape may also have zero rows."""

    def scene(shape, no_rows, *rest):
        return Scene((0, *shape[1:]) if no_rows and len(shape) > 1 else tuple(shape), *rest)

    shapes = st.lists(st.sampled_from(sides), min_size=dims[0], max_size=dims[1])
    no_rows = st.sampled_from([False] * 9 + [True])
    dtypes = st.sampled_from(["float64", "float32"])
    return st.builds(scene, shapes, no_rows, st.sampled_from(kinds), dtypes, st.integers(0, 2**32))
