"""`einsum` against NumPy's, on drawn equations."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_slp as tg

from ..formulas import checks_for, lines

FORMULAS = lines("""
    tg.einsum("ij,jk->ki", x, m) ¦ tg.einsum("bi,bi,i->b", x, y, v)
    tg.einsum("...i,...j->...ij", x, y) ¦ tg.einsum("ii->i", x[:, :3])
""")


@st.composite
def equations(draw):
    sizes = {letter: draw(st.sampled_from([2, 3, 1, 4, 0])) for letter in "abcD"}
    terms, shapes = [], []
    for letters in draw(st.lists(st.text("abcD", max_size=3), min_size=1, max_size=4)):
        own = {letter: draw(st.sampled_from([size, size, 1])) for letter, size in sizes.items()}
        covered = draw(st.sampled_from([None, None, (), (2,), (1,), (3, 2)]))
        cut = draw(st.integers(0, len(letters)))
        terms.append(letters if covered is None else f"{letters[:cut]}...{letters[cut:]}")
        shape = [own[letter] for letter in letters]
        shapes.append((*shape[:cut], *(covered or ()), *shape[cut:]))
    used = draw(st.permutations(sorted(set("".join(terms)) - {"."})))
    output = "".join(used[: draw(st.integers(0, 4))])
    return ", ".join(terms) + draw(
        st.sampled_from(["", f"->...{output}", f"->{output}..."])
    ), shapes


@settings(max_examples=settings().max_examples * 3)
@given(equations())
def test_equals_numpy(case):
    equation, shapes = case
    rng = np.random.default_rng(0)
    arrays = [np.asarray(rng.integers(-3, 4, shape)) for shape in shapes]
    ours = tg.einsum(equation, *map(tg.tensor, arrays))
    np.testing.assert_array_equal(ours.numpy(), np.einsum(equation, *arrays), strict=True)


def test_a_long_chain_makes_no_large_product():
    x = tg.ones(2000)
    tracemalloc.start()
    total = tg.einsum("i,j,i,j", x, x, x, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 2000**2 and peak < 2000**2


TestFormulas = checks_for(FORMULAS)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "takes 1 tensors, not 2"),
        ("ij,jk", r"\(2, 3\) and \(2, 3\).*'j'"),
        ("ii,jk", "'i' must be equal"),
        ("i,jk", "'i' for 2 dims"),
        ("ijk,jk", "'ijk' for 2 dims"),
        ("i1,jk", "Use letters"),
        ("ij,ij->ii", "once each"),
        ("ij,ij->k", "indices of the inputs"),
    ],
)
def test_a_bad_equation_is_refused(equation, message):
    with pytest.raises(ValueError, match=message):
        tg.einsum(equation, tg.ones(2, 3), tg.ones(2, 3))
