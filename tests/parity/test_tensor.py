"""Operators, methods and functions. `scenes.py` defines the variables that the programs name."""

import itertools

import numpy as np
import pytest

from .harness import check, compare, table
from .scenes import Scene, scenes

UNARY = """neg square sqrt exp expm1 log log1p log10 abs sign round floor ceil sin cos tanh sigmoid
relu isnan isinf isfinite clone"""
BINARY = "add sub mul div pow remainder maximum minimum max min eq ne lt le gt ge"
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", "<=", ">", ">="]

ELEMENTWISE = [
    *(f"torch.{name}(x), x.{name}()" for name in UNARY.split()),
    *(f"torch.{name}(x, y), y.{name}(x)" for name in BINARY.split()),
    *(f"x {sign} y, x {sign} c" for sign in OPERATORS),
    *(f"c {sign} x" for sign in OPERATORS),
    *table("""
    -x, +x, abs(x) ¦ x.add(y, alpha=c), torch.sub(x, y, alpha=c) ¦ x.round(decimals=1)
    x ** 2, x ** 3, x ** 0, x ** 1 ¦ x ** -1, x ** -2 ¦ x ** 0.5 ¦ torch.pow(2, x)
    x.clamp(-0.5, 1), x.clamp(min=0), torch.clamp(x, max=c) ¦ x.clamp(1, -1) ¦ x.clamp(c, c)
    x.clamp(min=y), x.clip(max=y) ¦ x.clamp(y, z) ¦ x.masked_fill(mask, c)
    torch.where(mask, x, y), x.where(mask, c), torch.where(mask, c, y), torch.where(mask, 1, 0.5)
    mask & (x > 0), mask | (y > 0), mask ^ True, ~mask ¦ x * mask, x + index.sum()
    torch.allclose(x, y), torch.allclose(x, x + 1e-3, atol=1e-2), torch.isclose(x, y)
    torch.equal(x, z), torch.equal(x, x), x.equal(y) ¦ x * torch.pi ¦ x * np.float64(3)
    """),
]
PRODUCTS = table("""
    x @ vector, x @ matrix ¦ x @ batch ¦ vector @ batch, torch.matmul(vector, matrix)
    x @ z.transpose(-1, -2) ¦ torch.mm(matrix.T, matrix), matrix.mm(matrix.t())
    torch.dot(vector, vector.exp()) ¦ torch.outer(vector, x.flatten())
""")
REDUCTIONS = [
    *(
        f"x.{name}(), torch.{name}(x, dim), x.{name}(dim=dims or 0, keepdim=keep)"
        for name in ["sum", "mean", "var", "std", "amax", "amin", "all", "any"]
    ),
    *(
        f"torch.{name}(x), x.{name}(dim, keep), x.{name}(axis=dim, keepdims=keep)"
        for name in ["sum", "mean", "prod", "max", "min", "argmax", "argmin"]
    ),
    *(f"x.norm({p}), x.norm({p}, dim, keep)" for p in [2, 1, 3, 0.5, 0, -1, "inf", "-inf"]),
    *table("""
    torch.norm(x), x.norm(dim=dim), x.norm("fro") ¦ x.max(dim) ¦ x.min(dim).indices ¦ x.amax(dim)
    x.var(dim, unbiased=flag), x.var(False) ¦ x.std(dim, correction=2, keepdim=keep)
    x.cumsum(dim) ¦ x.logsumexp(dim, keep), torch.logsumexp(x, dims or 0) ¦ x.argmax(keepdim=keep)
    x.softmax(dim), torch.log_softmax(x, dim) ¦ x.sum(dim, dtype=torch.float64) ¦ x.sum(())
    mask.sum(dim), mask.any(dim), mask.all(), mask.float().mean() ¦ x.sort(dim, flag), x.argsort()
    x.detach().topk(k, dim, flag).values ¦ (shuffle + 1e-5 * p).topk(k, dim, largest=flag)
    """),
]
SHAPES = table("""
    x.reshape(-1), x.view(1, -1), torch.reshape(x, shape[::-1]), x.flatten().view_as(z)
    x.flatten(), torch.flatten(x, dim), x.flatten(0, dim) ¦ x.flatten(dim, dim2)
    x.squeeze(), x.squeeze(dim), torch.squeeze(x, dims) ¦ x.unsqueeze(dim), x.unsqueeze(x.ndim)
    y.expand(shape), y.expand_as(x), x.expand(2, *[-1] * x.ndim) ¦ x.repeat(2, *shape)
    x.T, x.transpose(dim, dim2), x.permute(order), torch.permute(x, order) ¦ x.t(), torch.t(x)
    x.permute(order).contiguous().view(-1) ¦ x.permute(order).is_contiguous()
    torch.cat([x, z, x], dim) ¦ torch.cat([x, mask, shuffle], axis=dim) ¦ torch.cat([x] * 40, dim)
    torch.cat([torch.tensor([]), x], dim) ¦ torch.cat([torch.tensor([]), shuffle], dim)
    torch.stack([x, z], dim), torch.stack((x,), x.ndim) ¦ x.chunk(2, dim), x.chunk(3, dim)
    x.split(2, dim), torch.split(x, [k, x.size(dim) - k], dim) ¦ x.unbind(dim), list(x)
    x.gather(dim, index), torch.gather(x, dim, shuffle) ¦ x.scatter(dim, shuffle, z)
    x.scatter(dim, index, c) ¦ torch.zeros_like(x).scatter_(dim, shuffle, z)
    torch.meshgrid(vector, x.flatten(), indexing="xy") ¦ torch.where(mask)
    x.shape, x.size(), x.ndim, x.dim(), x.numel(), x.nelement() ¦ x.size(dim), len(x)
    x.tolist(), mask.tolist(), index.tolist(), x.detach().numpy().tolist() ¦ x.detach(), x.data
    s = x.sum().detach(); s.item(), float(s), int(s.round()), f"{s.round():.3f}", bool(s > 9)
    x.is_leaf, (x + 1).is_leaf, (mask + 1).is_leaf, x.grad_fn is None, (x * 2).grad_fn is None
    x.float(), x.double(), x.long(), x.int(), x.bool(), x.half(), x.cpu(), x.to("cpu")
    x.type(torch.int64), x.type(torch.FloatTensor), x.to(torch.float64), x.to(index)
    x.type_as(mask)
""")
IN_PLACE = [
    *(f"a = x * 1; a {sign}= y; a {sign}= c; a" for sign in "+-*/"),
    *(f"a = x.detach().clone(); a {sign}= y; a" for sign in "+-*/"),
    *table("""
    a = x * 1; a *= a; a ¦ a = x * 1; a **= 2; a ¦ a = x * 1; a += a.transpose(dim, dim2).sum(); a
    x.clone().add_(y, alpha=c).sub_(z, alpha=2).mul_(y).div_(2) ¦ x.clone().relu_()
    x.clone().clamp_(-0.5, 1), x.clone().clamp_(min=y) ¦ x.clone().copy_(y), x.clone().copy_(mask)
    x.clone().fill_(c), x.clone().zero_() ¦ x.clone().fill_(y.sum()) ¦ shuffle.copy_(x.detach())
    x.data.add_(1), x.detach().mul_(2) ¦ x.data = z.data * 2; x * x ¦ x.data -= c * y.data; x * 2
    a = x * 1; a.view(-1).mul_(2); a ¦ a = x * 1; b = a[0]; a.mul_(z); a, b
    a = x * 1; a.transpose(dim, dim2)[0] *= 3; a ¦ a = torch.zeros_like(x); a[-1] += z[0]; a
    a = x * 1; a[mask] = c; a ¦ a = x * 1; a[mask] = z[mask] * 2; a ¦ a = x * 1; a[mask] *= 2; a
    a = x * 1; a[row_mask] = z[0]; a ¦ a = x * 1; a[rows[:1]] += 1; a ¦ a = x * 1; a[1:] = z[:-1]; a
    a = x * 1; a[:] = y[None, None]; a ¦ a = x * 1; a[1:] = a[:-1].clone(); a
    x.detach().clone().unsqueeze_(dim).squeeze_() ¦ x.detach().requires_grad_() * 2
    """),
]
CREATION = table("""
    torch.tensor(x.tolist()), torch.tensor(index.tolist()), torch.tensor(mask.tolist())
    torch.tensor([1, 2.5]), torch.tensor([True, 2]), torch.tensor(c), torch.tensor(range(k))
    torch.tensor(x), torch.tensor(x.detach().numpy()), torch.tensor([np.float64(1), 2.0])
    torch.tensor([1.0, np.float64(2)]) ¦ torch.tensor([x.detach().sum(), z.detach().sum()])
    torch.tensor([x.detach().numpy().ravel()] * 2)
    torch.tensor(k, dtype=x.dtype, requires_grad=True)
    torch.Tensor([1, 2]), torch.FloatTensor([[k]]), torch.LongTensor([k]), torch.Tensor(2, k).shape
    a = x.detach().numpy().copy(); t = torch.from_numpy(a), torch.as_tensor(a); a += 1; t
    torch.as_tensor(x), torch.as_tensor(x, dtype=torch.float32), torch.as_tensor([c], device="cpu")
    torch.zeros(shape), torch.ones(2, *shape, dtype=torch.long), torch.empty(shape).shape
    torch.full(shape, c), torch.full(shape, flag), torch.full(shape, c, dtype=x.dtype)
    torch.eye(k), torch.eye(k, 2, dtype=x.dtype, requires_grad=flag, device="cpu")
    torch.arange(k), torch.arange(-1, k, 0.3), torch.arange(k, dtype=x.dtype)
    torch.arange(0, k, c)
    torch.arange(1, 1.3, 0.1), torch.arange(k, -2, -1), torch.arange(0, 1, 0.1) ¦ torch.arange(c)
    torch.linspace(c, 2, k), torch.linspace(0, 1, steps=5, dtype=x.dtype, requires_grad=flag)
    torch.zeros_like(x), torch.ones_like(mask), torch.full_like(index, c), torch.empty_like(x).shape
    torch.ones_like(index, dtype=x.dtype, requires_grad=flag, device="cpu")
    0 * torch.rand(shape), 0 * torch.randn(2, *shape, dtype=x.dtype, requires_grad=flag)
    0 * torch.rand_like(x), 0 * torch.randn_like(x), torch.randint(3, 4, shape)
    torch.randint(1, shape)
    torch.randperm(k).sort().values, torch.normal(c, 0.0, shape), torch.normal(x.detach(), 0.0)
    torch.multinomial(torch.eye(3), 1), torch.multinomial(torch.eye(3)[1], 4, replacement=True)
    x.detach().clone().normal_(c, 0), x.detach().clone().uniform_(c, c)
""")


@pytest.mark.parametrize(
    "source", [*ELEMENTWISE, *PRODUCTS, *REDUCTIONS, *SHAPES, *IN_PLACE, *CREATION]
)
def test_on_drawn_tensors(source):
    check(source, scenes())


@pytest.mark.parametrize("source", [*ELEMENTWISE, *REDUCTIONS])
def test_on_infinities_and_nan(source):
    assert sum(compare(source, Scene((3, 4), "special", "float32", n)) for n in range(3))


@pytest.mark.parametrize("source", [*ELEMENTWISE, *PRODUCTS, *REDUCTIONS, *SHAPES, *IN_PLACE])
def test_on_edge_shapes(source):
    shapes = [(), (1,), (0,), (0, 3), (3, 0), (2, 3)]
    assert sum(compare(source, Scene(shape, "ties", "float64", 1)) for shape in shapes)


DTYPES = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]
TENSORS = [np.array(values).astype(dtype) for dtype in DTYPES for values in ([1, 3], 2)]
NUMBERS = [True, 2, 2.5, np.float64(1.5), np.int64(2)]


def check_each(source, scenes):
    """Reports several disagreements, as the pattern among them shows the cause."""
    found, compared = [], 0
    for scene in scenes:
        try:
            compared += compare(source, scene)
        except Exception as error:
            found.append(f"{scene}: {error}")
    assert compared and not found, "\n".join([f"{len(found)} differ:", *found[:6]])


@pytest.mark.parametrize(
    "source",
    [
        *(f"a {sign} b" for sign in ["+", "-", "*", "/", "//", "**", "==", "<", "&"]),
        *table("""
        torch.maximum(a, b) ¦ torch.where(torch.tensor([True, False]), a, b) ¦ torch.clamp(a, min=b)
        torch.stack([a, b]) ¦ a @ b ¦ c = torch.clone(a); c *= b; c
        c = torch.clone(a); c[...] = b; c
        """),
    ],
)
def test_promotion_of_every_pair_of_dtypes(source):
    pairs = [
        *itertools.product(TENSORS, [*TENSORS, *NUMBERS]),
        *itertools.product(NUMBERS[:3], TENSORS),
    ]
    check_each(source, [{"a": a, "b": b} for a, b in pairs])


@pytest.mark.parametrize(
    "source",
    [
        *(f"a.{name}()" for name in UNARY.split()),
        *(f"a.{name}()" for name in ["sum", "mean", "prod", "var", "norm", "max", "argmax"]),
        *(f"a.{name}(0)" for name in ["cumsum", "logsumexp", "softmax", "min", "sort", "amax"]),
        *["a.any()", "a.all()", "~a", "a ** 2", "a ** 0.5", "a.topk(1)", "a.tolist()"],
    ],
)
def test_result_dtype(source):
    check_each(source, [{"a": a} for a in TENSORS])
