"""One training step in each library. Each builder returns `step(x, y) -> loss` and a converter."""

import importlib
import inspect

import numpy as np

from .peer_jobs import jax_adam, jax_adam_state, jax_cross_entropy, jax_mlp


def eager(library, work, **optimizer_options):
    """The same source serves tinygrad_slp and PyTorch."""
    if work.is_readme_loop:
        return readme_loop(library, work)
    nn = library.nn
    weights = [library.tensor(array) for array in work.weights()]
    layers = []
    for weight, bias in zip(weights[::2], weights[1::2]):
        layer = nn.Linear(*weight.shape[::-1], dtype=weight.dtype)
        layer.load_state_dict({"weight": weight, "bias": bias})
        layers += [layer, nn.Tanh() if work.activation == "tanh" else nn.ReLU()]
    layers[-1:] = [nn.Sigmoid()] if work.loss == "mse" else []
    model = nn.Sequential(*layers)
    criterion = nn.MSELoss() if work.loss == "mse" else nn.CrossEntropyLoss()
    kind = library.optim.SGD if work.optimizer == "sgd" else library.optim.Adam
    opt = kind(model.parameters(), lr=work.lr, **optimizer_options)

    def step(x, y):
        opt.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        opt.step()
        return loss

    return step, library.tensor


def readme_loop(library, work):
    """The README's loop, on bare tensors. It wraps its arrays anew on each step."""
    weight, bias = work.weights()
    w, b = (library.tensor(array, requires_grad=True) for array in (weight.T.copy(), bias))
    opt = library.optim.SGD([w, b], lr=work.lr)
    is_torch = library.__name__ == "torch"
    wrap, dot = (library.tensor, library.mm) if is_torch else (library.Tensor, library.Tensor.dot)

    def step(x, y):
        opt.zero_grad()
        loss = (dot(wrap(x), w).add(b).sigmoid() - y).square().mean()
        loss.backward()
        opt.step()
        return loss

    if is_torch:  # It cannot subtract an array.
        return lambda x, y: step(x, library.from_numpy(y)), np.asarray
    return step, np.asarray


def plain(work, setting):
    return eager(importlib.import_module("tinygrad_slp"), work)


def compiled(work, backend):
    compile = importlib.import_module("tinygrad_slp").compile
    step, convert = plain(work, "")
    # A checkout from before there were back ends compiles to machine code at once.
    options = {"backend": backend} if "backend" in inspect.signature(compile).parameters else {}
    return compile(step, **options), convert


def pytorch(work, setting):
    import torch

    threads, implementation = setting.split("-")
    torch.set_num_threads(int(threads))
    return eager(torch, work, **({"fused": True} if implementation == "fused" else {}))


def jax_update(work):
    """`update(state, x, y) -> state, loss`, and the first state."""
    import jax

    jax.config.update("jax_enable_x64", work.dtype == "float64")

    def loss_of(params, x, y):
        z = jax_mlp(params, x, jax.numpy.tanh if work.activation == "tanh" else jax.nn.relu)
        if work.loss == "mse":
            return ((jax.nn.sigmoid(z) - y) ** 2).mean()
        return jax_cross_entropy(z, y)

    def sgd(params, x, y):
        loss, grads = jax.value_and_grad(loss_of)(params, x, y)
        return [p - work.lr * g for p, g in zip(params, grads)], loss

    state = jax_adam_state(work.weights())
    return (sgd, state[0]) if work.optimizer == "sgd" else (jax_adam(loss_of, work.lr), state)


def jax_jit(work, setting):
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", setting == "async")
    update, state = jax_update(work)
    jitted = jax.jit(update, donate_argnums=0)

    def step(x, y):
        nonlocal state
        state, loss = jitted(state, x, y)
        return loss

    return step, jax.numpy.asarray


def by_hand(work, setting):
    """NumPy with hand-derived gradients and in-place updates: no graph and no checks."""
    params = work.weights()
    means, squares = ([np.zeros_like(p) for p in params] for _ in range(2))
    rows, t = np.arange(work.batch), 0

    def step(x, y):
        nonlocal t
        inputs = []
        for weight, bias in zip(params[::2], params[1::2]):
            if inputs:
                x = np.tanh(x, out=x) if work.activation == "tanh" else np.maximum(x, 0, out=x)
            inputs.append(x)
            x = x @ weight.T
            x += bias
        if work.loss == "mse":
            a = 1 / (1 + np.exp(-x))
            loss, g = np.mean((a - y) ** 2), 2 / y.size * (a - y) * a * (1 - a)
        else:
            g = np.exp(x - x.max(1, keepdims=True))
            g /= g.sum(1, keepdims=True)
            loss = -np.log(g[rows, y]).mean()
            g[rows, y] -= 1
            g /= work.batch
        grads = []
        for weight, h in zip(params[-2::-2], inputs[::-1]):
            grads[:0] = g.T @ h, g.sum(0)
            if h is not inputs[0]:
                g = g @ weight
                g *= 1 - h * h if work.activation == "tanh" else h > 0
        t += 1
        for p, g, m, v in zip(params, grads, means, squares):
            if work.optimizer == "adam":
                m += 0.1 * (g - m)
                v += 0.001 * (g * g - v)
                g = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
            g *= work.lr
            p -= g
        return loss

    return step, np.asarray


def matmuls(work, setting):
    """Only the step's matrix products, into buffers that exist: the floor for anything on NumPy."""
    products = []
    for position, weight in enumerate(work.weights()[::2]):
        h, g = (np.ones((work.batch, n), work.dtype) for n in weight.shape[::-1])
        products += [(h, weight.T), (g.T, h), (g, weight)][: 3 if position else 2]
    products = [(a, b, a @ b) for a, b in products]
    multiply = np.matmul if setting == "matmul" else np.ndarray.dot

    def step(x, y):
        for a, b, out in products:
            multiply(a, b, out)
        return np.float64("nan")

    return step, np.asarray


# Each library is shown at the best of its settings.
CONTESTANTS = {
    "plain": (plain, [""]),
    "torch": (pytorch, ["1-default", "1-fused", "2-fused"]),
    "by hand": (by_hand, [""]),
    "llvm": (compiled, ["llvm"]),
    "numpy": (compiled, ["numpy"]),
    "jax": (jax_jit, ["sync", "async"]),
    "matmuls": (matmuls, ["dot", "matmul"]),
    # These two import the library from another checkout.
    "other plain": (plain, [""]),
    "other compiled": (compiled, ["llvm"]),
}
