"""One training step in each library. Each builder returns `step(x, y) -> loss` and a converter."""

import importlib
import sys

import numpy as np


def eager(library, work, **optimizer_options):
    """The same source serves tinygrad_slp and PyTorch."""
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


def plain(work, setting):
    return eager(importlib.import_module("tinygrad_slp"), work)


def compiled(work, setting):
    if setting == "numpy":
        sys.modules["numba"] = None
    step, convert = plain(work, setting)
    return importlib.import_module("tinygrad_slp").compile(step), convert


def pytorch(work, setting):
    import torch

    threads, implementation = setting.split("-")
    torch.set_num_threads(int(threads))
    return eager(torch, work, **({"fused": True} if implementation == "fused" else {}))


def jax_jit(work, setting):
    import jax

    jax.config.update("jax_enable_x64", work.dtype == "float64")
    jax.config.update("jax_cpu_enable_async_dispatch", setting == "async")
    jnp = jax.numpy

    def loss_of(params, x, y):
        for weight, bias in zip(params[::2], params[1::2]):
            z = x @ weight + bias
            x = jnp.tanh(z) if work.activation == "tanh" else jax.nn.relu(z)
        if work.loss == "mse":
            return jnp.mean((jax.nn.sigmoid(z) - y) ** 2)
        return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], 1))

    def update(state, x, y):
        loss, grads = jax.value_and_grad(loss_of)(state[0], x, y)
        if work.optimizer == "sgd":
            return ([p - work.lr * g for p, g in zip(state[0], grads)],), loss
        params, means, squares, t = *state[:3], state[3] + 1
        means = [0.9 * m + 0.1 * g for m, g in zip(means, grads)]
        squares = [0.999 * v + 0.001 * g * g for v, g in zip(squares, grads)]
        params = [
            p - work.lr / (1 - 0.9**t) * m / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8)
            for p, m, v in zip(params, means, squares)
        ]
        return (params, means, squares, t), loss

    # JAX's own layout, (in, out), is its faster one.
    state = ([jnp.asarray(array.T) for array in work.weights()],)
    if work.optimizer == "adam":
        moments = ([jnp.zeros_like(p) for p in state[0]] for _ in range(2))
        state = (*state, *moments, jnp.zeros((), work.dtype))
    jitted = jax.jit(update, donate_argnums=0)

    def step(x, y):
        nonlocal state
        state, loss = jitted(state, x, y)
        return loss

    return step, jnp.asarray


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
    "torch": (pytorch, ["1-default", "1-fused", "2-default", "2-fused"]),
    "by hand": (by_hand, [""]),
    "numba": (compiled, ["numba"]),
    "no numba": (compiled, ["numpy"]),
    "jax": (jax_jit, ["sync", "async"]),
    "matmuls": (matmuls, ["dot", "matmul"]),
}
