"""Reading and writing with drawn keys."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from .harness import check, compare, table
from .scenes import scenes


@pytest.mark.parametrize(
    "source",
    table("""
    x[mask], x[row_mask], x[x > 0] ¦ x[rows], x[rows.tolist()], x[rows.numpy()], x[rows.int()]
    x[torch.tensor(0)], x[np.int64(-1)], x[: torch.tensor(1)] ¦ x[True], x[False], x[()], x[...]
    x[torch.arange(len(x)), labels] ¦ x[range(len(x)), labels] ¦ x[[2, 0, 2]] ¦ x[[]]
    x[rows[:, None], rows] ¦ x[row_mask.tolist()] ¦ x[torch.tensor(0), :, [0, 1]]
    a = x * 1; a[torch.tensor(0)].mul_(2); a ¦ a = x * 1; a[0][0] = c; a
    a = x * 1; a[0, 0] += z[0, 0]; a
    a = x * 1; a[torch.arange(len(x)), labels.view(len(x), -1)[:, 0]] -= 1; a
    a = x * 1; a[rows].zero_(); a
    """),
)
def test_usual_keys(source):
    check(source, scenes(dims=(1, 3), sides=(3, 4, 2, 1)))


@st.composite
def keys(draw):
    """A shape, and the source of a key that fits it."""
    shape = draw(st.lists(st.integers(1, 4), min_size=1, max_size=4))
    count = draw(st.integers(1, 3))

    def part(n):
        position, bound = st.integers(-n, n - 1), st.just("") | st.integers(-n - 1, n + 1)
        positions = st.lists(position, min_size=count, max_size=count)
        mask = st.permutations([i < count for i in range(n)]) if count <= n else st.nothing()
        return draw(
            position.map(str)
            | st.builds("{}:{}:{}".format, bound, bound, st.integers(1, 2))
            | st.just(":")
            | positions.map(str)
            | (position | positions | mask).map("torch.tensor({})".format)
            | positions.map("torch.tensor({})[:, None]".format)
        )

    parts = [part(n) for n in shape]
    start = draw(st.integers(0, len(shape)))
    if draw(st.booleans()):
        parts[start : draw(st.integers(start, len(shape)))] = ["..."]
    else:
        del parts[max(start, 1) :]
    for _ in range(draw(st.integers(0, 2))):
        parts.insert(draw(st.integers(0, len(parts))), "None")
    return shape, ", ".join(parts) + ","


@settings(max_examples=settings().max_examples * 6)
@example(([2, 3, 3], ":, [0], ..., [1]"))
@given(keys())
def test_drawn_keys(drawn):
    shape, key = drawn
    x, z = np.random.default_rng(0).normal(size=(2, *shape))
    scene = {"x": x, "z": z}
    assert compare(f"x[{key}]", scene)
    compare(f"a = x * 1; a[{key}] = 7; a", scene)
    compare(f"a = x * 1; a[{key}].mul_(2); a", scene)
    # Detached, since PyTorch gives gradient to a value that was overwritten by a repeated index.
    compare(f"a = x * 1; a[{key}] = z[{key}].detach(); a", scene)
    if "[" not in key:
        assert compare(f"a = x * 1; a[{key}] = z[{key}]; a", scene)
