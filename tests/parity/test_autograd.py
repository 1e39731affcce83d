"""`backward`, `autograd.grad`, `autograd.functional`, grad modes and `Function`."""

import numpy as np
import pytest

import tinygrad_slp as tg

from .harness import assert_same, check, table, torch
from .scenes import scenes

PRELUDE = (
    "grad, A = torch.autograd.grad, torch.autograd.functional; "
    "f = lambda a, b: (a * b).sin() * a; g = lambda a, b: (f(a, b).sum(), b.exp())"
)


@pytest.mark.parametrize(
    "source",
    table("""
    grad(f(x, y).sum(), x), x.grad ¦ grad(f(x, y), [x, y, x], z.data, create_graph=flag)
    grad(f(x, y), (x, y), z, create_graph=True) ¦ grad(g(x, y), [x, y], [None, y.data])
    grad(f(x, y).sum(), [x, z], allow_unused=True) ¦ grad(x.sum(), z, materialize_grads=True)
    h = x.tanh(); grad((h * h * x).sum(), [h, x], create_graph=flag) ¦ grad(x, x, z.data)
    d = lambda u: grad(u.sum(), x, create_graph=True)[0]; d(d(d(x.sigmoid() * x ** 3)))
    d = lambda u: grad(u.sum(), x, create_graph=True)[0]; d(d(x.softmax(dim) * z + x.prod() * x))
    s = f(x, y); s.backward(z.data, retain_graph=True); s.backward(z.data); x.grad, y.grad
    f(x, y).sum().backward(create_graph=True); u = x.grad; x.grad = y.grad = None; u
    h = x * 2; h.retain_grad(); (h * h).sum().backward(); h.grad, x.grad
    h = x * 2; h.retain_grad(); h += z; h.mul_(3); (h * h).sum().backward(); h.grad
    (x + z).sum().backward(); x.grad *= 10; x.grad, z.grad
    (x.float() * z.double()).sum().backward(); x.grad, z.grad
    x.grad = z.data.clone(); x.sum().backward(); x.grad ¦ y.requires_grad_(False); f(x, y)
    torch.no_grad()(f)(x, y), torch.inference_mode()(f)(x, y), torch.set_grad_enabled(flag)(f)(x, y)
    torch.no_grad()(torch.enable_grad()(f))(x, y)
    A.jacobian(f, (x, y), create_graph=flag) ¦ A.jacobian(g, (x, y)), A.jacobian(torch.tanh, y)
    A.hessian(lambda a, b: f(a, b).sum(), (x, y), create_graph=flag)
    A.hessian(torch.sum, y), A.jacobian(lambda a, b: a * 2, (x, y)) ¦ A.jacobian(f, (x, x))
    A.vjp(f, (x, y), z, create_graph=flag) ¦ A.vjp(g, (x, y), (z.sum(), y)), A.vjp(torch.sum, x)
    A.jvp(f, (x, y), (z, y), create_graph=flag)
    A.jvp(g, (x, y), (z, y)), A.jvp(torch.exp, x.sum())
    """),
)
def test_derivatives(source):
    check(f"{PRELUDE}; {source}", scenes(dims=(0, 2), sides=(2, 1, 3)))


def functions(lib):
    class Cube(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x, y, scale):
            ctx.save_for_backward(x, y)
            ctx.scale = scale
            return scale * x**3 * y

        @staticmethod
        def backward(ctx, g):
            x, y = ctx.saved_tensors
            for_y = g * ctx.scale * x**3 if ctx.needs_input_grad[1] else None
            return g * ctx.scale * 3 * x**2 * y, for_y, None

    class Exp(lib.autograd.Function):
        @staticmethod
        def forward(x):
            return x.exp()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(output)

        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0]

    class SinCos(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            sin, cos = x.sin(), x.cos()
            ctx.save_for_backward(sin, cos)
            return sin, cos, x.argmax()

        @staticmethod
        def backward(ctx, for_sin, for_cos, _):
            sin, cos = ctx.saved_tensors
            return for_sin * cos - for_cos * sin

    class Reverse(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.view_as(x)

        @staticmethod
        def backward(ctx, g):
            return -g

    class Clipped(lib.autograd.Function):
        """Its backward is not linear, so it must see the whole gradient at once."""

        @staticmethod
        def forward(ctx, x):
            return x + 1, x * 2

        @staticmethod
        def backward(ctx, first, second):
            return (first + 2 * second).clamp(-1, 1)

    return {each.__name__: each.apply for each in (Cube, Exp, SinCos, Reverse, Clipped)}


@pytest.mark.parametrize(
    "source",
    table("""
    Cube(x, y, 2) ¦ Cube(x, y.detach(), 0.5) ¦ Cube(x, x, 1) * y ¦ Exp(x * y) ¦ Exp(Exp(x)) * y
    SinCos(x)[0] * y ¦ SinCos(x * y)[0] * SinCos(x)[1] ¦ Reverse(x) * x * y
    (lambda sin, cos, at: sin * cos * at)(*SinCos(x * y)) ¦ sum(Clipped(x * y)) ** 2
    """),
)
def test_function_at_first_and_second_order(source):
    def derivatives(lib):
        rng = np.random.default_rng(0)
        x, y = (lib.tensor(rng.normal(size=n), requires_grad=True) for n in [(2, 3), 3])
        output = eval(source, {**functions(lib), "x": x, "y": y})
        output.sum().backward(retain_graph=True)
        (slope,) = lib.autograd.grad(output.sum(), x, create_graph=True)
        second = lib.autograd.grad(slope.square().sum(), [x, y], materialize_grads=True)
        return output, x.grad, y.grad, slope, second

    assert_same(derivatives(tg), derivatives(torch))
