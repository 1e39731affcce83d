"""The less common functions, arguments and keywords."""

import pytest

from .harness import check, table
from .scenes import scenes

pytestmark = pytest.mark.long

ANYWHERE = table("""
    x.atan(), torch.atan2(x, y), x.erf(), torch.erf(index) ¦ x.reciprocal(), torch.reciprocal(index)
    torch.logaddexp(x, y) ¦ x.nan_to_num(), torch.nan_to_num(x, c, 7.0, -7.0) ¦ x.flip(dims)
    x.median() ¦ x.median(dim, keep).values ¦ torch.sort(x, dim=dim, descending=flag, stable=True)
    x.argsort(dim=dim, descending=flag, stable=True)
""")
ORDINARY = table("""
    p.tan(), torch.tan(x), x.sinh(), torch.cosh(x), index.sinh() ¦ torch.atan2(index, index + 1)
    torch.lerp(x, y, c), x.lerp(z, p) ¦ a = x * 1; a.lerp_(y, 0.25); a
    x.cumprod(dim), torch.cumprod(index, dim) ¦ x.cumprod(dim, dtype=torch.float64)
    torch.diag(vector, dim), matrix.diag(dim), torch.diag(index.flatten())
    torch.flip(x, [dim]), x.flip(dim), x.flip([]) ¦ torch.arange(k + 1).median(), index.nan_to_num()
    x.repeat_interleave(k), torch.repeat_interleave(x, 2, dim=dim)
    vector.repeat_interleave(torch.arange(last)) ¦ x.repeat_interleave(torch.tensor([2]), dim)
    x.softmax(dim, dtype=torch.float64), torch.log_softmax(index, dim, dtype=torch.float32)
    x.cumsum(dim, dtype=torch.float64), mask.cumsum(dim, dtype=torch.float32)
    x.new_zeros(2, dtype=torch.int64), x.new_ones((2, 1), dtype=torch.bool)
    x.new_full((2,), 3, dtype=torch.int32)
    torch.div(x, p + 1, rounding_mode="floor"), x.div(1.5, rounding_mode="trunc")
    (index - 3).div(2, rounding_mode="trunc"), torch.div(index - 3, -2, rounding_mode="floor")
    a = x * 1; a.div_(2, rounding_mode="floor"); a, x.div(2, rounding_mode=None)
    (x * z).sum().backward(inputs=[x]); x.grad, z.grad
    a = x * 2; (a * z).sum().backward(inputs=a); a.grad, x.grad
    torch.autograd.backward([x.sum(), x * z], [None, z.data]); x.grad, z.grad
    a = x * 2; a.register_hook(lambda g: g * 3); x.register_hook(lambda g: g + 1); a * x
    torch.meshgrid(vector, vector[0], indexing="ij") ¦ x.shape[1:].numel(), x.size()[:1].numel()
    torch.mm(input=matrix.T, mat2=matrix), matrix.T.mm(mat2=matrix) ¦ x.to(torch.float64, True)
    torch.split(x, split_size_or_sections=2, dim=dim), x.split(split_size=1)
    torch.set_grad_enabled(mode=False); a = x * 2; torch.set_grad_enabled(mode=True); a
    torch.autograd.no_grad()(torch.sin)(x)
    torch.einsum("...i,ij->...j", x, matrix), torch.einsum("...i,...i", [x, z])
    torch.einsum("ii", matrix @ matrix.T)
    torch.einsum("bij,jk,j->ikb", x, matrix[:1], y.sum()[None]) ¦ torch.einsum("i...->", x)
    torch.histc((x.data * 4).round(), 4), torch.histc(x.data, bins=4, min=-1, max=1)
    tuple(torch.histogram((x.data * 4).round(), 4))
    tuple(torch.histogram(x.data, 2, range=(0, 1), weight=p.data))
    tuple(torch.histogram(x.data, torch.tensor([-1, 0, 0.5, 3], dtype=x.dtype), density=flag))
""")


@pytest.mark.parametrize("source", ANYWHERE)
def test_on_any_values(source):
    check(source, scenes(("smooth", "ties", "extreme", "special")))


@pytest.mark.parametrize("source", ORDINARY)
def test_on_ordinary_values(source):
    check(source, scenes())
