"""A seeded generator of steps, of the worlds that they run in, and of their arguments."""

import dataclasses
import functools
import math
import random
import re
import warnings
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F

# In a statement, T and U are earlier tensors, A and B arrays or their elements, N and M numbers.
# The first letter of a new variable says which of those it is.
STATEMENTS = """
    t = T + U ¦ t = T * U ¦ t = T - N ¦ t = N * T ¦ t = N - T ¦ t = T / (1 + U * U) ¦ t = -T
    t = T.tanh() ¦ t = T.sigmoid() ¦ t = (T * T + 1).sqrt() ¦ t = T.abs() ¦ t = F.softplus(T)
    t = T.mean() ¦ t = T.sum() ¦ t = T.max() ¦ t = T.sum(0) ¦ t = T.mean(-1, keepdim=True)
    t = T.softmax(-1) ¦ t = T.cumsum(0) ¦ t = T.norm() ¦ t = T @ U ¦ t = T @ U.T ¦ t = T ** 2
    t = T[0] ¦ t = T[-1] ¦ t = T[..., 0] ¦ t = T[::2] ¦ t = T[None] ¦ t = T[rows] ¦ t = T[0, 0]
    t = T.T ¦ t = T.reshape(-1) ¦ t = T.squeeze() ¦ t = T.contiguous() ¦ t = T
    t = T.detach() ¦ t = T.clone() ¦ t = T.data ¦ t = T.expand(2, *T.shape) ¦ t = T.double()
    t = tg.stack([T, U]) ¦ t = tg.cat([T, U]) ¦ t = tg.where(x > 0, T, U) ¦ t = T.clamp(max=N)
    t = tg.zeros_like(T) ¦ t = tg.tensor(2.0, dtype=tg.float64) ¦ t = T + tg.randn_like(T)
    t = tg.tensor(N, dtype=tg.float64) ¦ t = tg.full((2,), N, dtype=tg.float64)
    t = T.masked_fill(x > 0, N)
    t = w.model(x) ¦ t = w.model(x).mean() ¦ t = F.mse_loss(T, U) ¦ t = T * w.p ¦ t = T + w.scalar
    t = F.binary_cross_entropy(T.sigmoid(), U.detach().sigmoid()) ¦ t = F.leaky_relu(T, N)
    T += U ¦ T *= 0.5 ¦ T -= N ¦ T.mul_(U) ¦ T.copy_(U) ¦ T.zero_() ¦ T.fill_(N) ¦ T.clamp_(-1, 1)
    T[0] = N ¦ T[...] = U ¦ T[-1] += 1 ¦ T[1:] = T[:-1] ¦ T[rows] = 0.5 ¦ T.add_(U, alpha=N)
    t = T.mean(); t *= 3 ¦ t = T.sum(); t += U.sum() ¦ t = T.max(); t.zero_() ¦ T.data.mul_(0.9)
    t = A * T ¦ t = T + A ¦ t = A - T ¦ t = tg.from_numpy(A) ¦ t = tg.tensor(A) ¦ t = (A < T) * U
    a = T.detach().numpy() ¦ a = A[0] ¦ a = A[-1] ¦ a = A.sum() ¦ a = A * B ¦ a = A + N ¦ a = A.T
    a = A.reshape(-1) ¦ a = A.copy() ¦ a = np.tanh(A) ¦ a = A[...] ¦ a = np.clip(A, -1, N) ¦ a = A
    A += B ¦ A *= 0.5 ¦ A[0] = N ¦ A[...] = B ¦ a = A.astype(np.float64) ¦ a = np.array(A)
    n = N * 0.5 ¦ n = N + M ¦ n = 1 - N ¦ n = N / (1 + M * M) ¦ n = math.tanh(N) ¦ n = abs(N) ** 0.5
    n = T.sum().item() ¦ n = float(T.mean().detach()) ¦ n = min(N, 0.5)
    n = (x > 0).sum().item() / 7
    n = turn / 10 ¦ t = T * turn ¦ t = T[turn % 2] ¦ t = T.long() * turn ¦ a = A[turn % 2]
    n = k if k > 0.5 else -k ¦ n = float(A.sum()) ¦ n = w.settings["decay"] * N
    t = Scaled(N)(T) ¦ t = (Pair(T, N) + Pair(U, M)).tensor ¦ t = functools.partial(tg.add, T)(U)
    t = OrderedDict(a=T, b=U)["b"] ¦ t = batch.tensor * batch.number ¦ w.model.train()
    w.model.eval()
    T.sum().backward(retain_graph=True) ¦ (T * w.p).sum().backward()
    (T * w.scalar).sum().backward()
    w.opt.zero_grad() ¦ w.opt.zero_grad(set_to_none=False) ¦ w.opt.step() ¦ T.retain_grad()
    t = w.p.grad ¦ t = w.scalar.grad ¦ t = nn.utils.clip_grad_norm_([w.p, w.scalar], 0.5)
    w.opt.zero_grad(); (w.model(x) * w.scalar).square().mean().backward(); w.opt.step()
    (t,) = tg.autograd.grad(T.sum(), w.p, retain_graph=True)
"""
_TEMPLATES = [x.strip() for line in STATEMENTS.strip().splitlines() for x in line.split("¦")]
_SIZES = (1, 2, 3, 3, 5, 17)


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, tensor):
        return tensor * self.factor


@dataclasses.dataclass
class Pair:
    tensor: tg.Tensor
    number: float

    def __add__(self, other):
        return Pair(self.tensor + other.tensor, self.number + other.number)


_SCOPE = {"tg": tg, "nn": nn, "F": F, "np": np, "math": math, "functools": functools}
_SCOPE |= {"Scaled": Scaled, "Pair": Pair, "OrderedDict": OrderedDict}


class RandomStep:
    """`world()`, `step(world)` and `arguments(world, call)` depend on the seed alone."""

    def __init__(self, seed):
        self.seed, self._choices = seed, random.Random(seed)
        self.shape = self._choices.choice(_SIZES), self._choices.choice(_SIZES)
        self._optimizer = self._choices.choice([tg.optim.Adam, tg.optim.RMSprop, tg.SGD, tg.SGD])
        self._usual_layout = self._choices.choice([0, 0, 0, 1, 2])
        self.source = self._written()

    def world(self):
        columns = self.shape[1]
        model = nn.Sequential(nn.Linear(columns, columns), nn.Dropout(0.25)).double()
        p, scalar, state, count = (
            tg.randn(shape, dtype=tg.float64) for shape in [(columns,), (), self.shape, ()]
        )
        w = SimpleNamespace(model=model, p=p.requires_grad_(), scalar=scalar.requires_grad_())
        w.state, w.count, w.array = state, count, np.linspace(-1, 1, columns)
        w.gain, w.settings = 0.5, {"decay": 0.9}
        options = {"momentum": 0.5} if self._optimizer is tg.SGD else {"eps": 1e-3}
        w.opt = self._optimizer([p, scalar, *model.parameters()], 0.01, **options)
        return w

    def step(self, w):
        scope = {**_SCOPE, "w": w}
        exec(self.source, scope)
        return scope["step"]

    def arguments(self, w, call):
        """The first calls are alike. Later ones alias their arguments, and change the numbers."""
        rng, (rows, columns) = np.random.default_rng([self.seed, call]), self.shape
        is_odd = call > 3 and call % 2 == 0
        values = [
            rng.normal(size=self.shape),
            rng.normal(size=(columns, rows)).T,
            rng.normal(size=(rows, 2 * columns))[:, ::2],
        ][rng.integers(3) if is_odd else self._usual_layout]
        x, y = tg.from_numpy(values), tg.tensor(rng.normal(size=self.shape))
        array = rng.normal(size=columns)
        if is_odd:
            y = [y, x, x.detach(), w.state, w.state.data, tg.from_numpy(values[::-1])][
                rng.integers(6)
            ]
            window = np.lib.stride_tricks.as_strided(w.array)
            array = [array, array, values[0], w.array, window, w.state.numpy()[0]][rng.integers(6)]
        if call > 1:
            w.gain, w.settings["decay"] = rng.random(2).tolist()
        batch = Pair(tg.tensor(rng.normal(size=columns)), rng.random())
        return x, y, array, tg.tensor(rng.integers(-1, 1, 1)), rng.random(), call // 2, batch

    def _written(self):
        """Draw statements, and keep those that the plain step can run."""
        names = {"t": ["x", "y", "w.state", "w.count"], "a": ["array", "w.array"]}
        names["n"] = ["k", "w.gain", "0.25"]
        lines, count = [], self._choices.randint(3, 12)
        while len(lines) < count:
            line, made = self._statement(names, f"{len(lines)}")
            if self._runs([*lines, line], made):
                lines.append(line)
                for name in made:
                    names[name[0]].append(name)
        returned = [x for kind in names.values() for x in kind if x[1:].isdigit()]
        return _source(lines, returned, self._choices.choice([*returned, None]))

    def _statement(self, names, number):
        template, made = self._choices.choice(_TEMPLATES), []
        words = {}
        for kind, letters in (("t", "TU"), ("a", "AB"), ("n", "NM")):
            for letter in letters:  # Recent results are likelier, so that chains form.
                weights = [3 if name[1:].isdigit() else 1 for name in names[kind]]
                words[letter] = self._choices.choices(names[kind], weights)[0]
            if template.startswith((f"{kind} =", f"({kind},)")):
                words[kind] = f"{kind}{number}"
                made.append(words[kind])
        return re.sub(r"(?<![.\w\"])\w\b(?!=)", lambda x: words.get(x[0], x[0]), template), made

    def _runs(self, lines, made):
        self.source, state = _source(lines, made), tg.get_rng_state()
        tg.manual_seed(0)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                w = self.world()
                return all(x is not None for x in self.step(w)(*self.arguments(w, 0)))
        except Exception:
            return False
        finally:
            tg.set_rng_state(state)


def _source(lines, returned, as_it_is=None):
    """A replay hands out no graph and no view of what outlives the call, so most are copies."""
    items = [
        f"handed_out({name})" if name[0] != "n" and name != as_it_is else name for name in returned
    ]
    body = "\n    ".join([*lines, f"return [{', '.join(items)}]"])
    return f"def step(x, y, array, rows, k, turn, batch):\n    {body}\n"


def handed_out(value):
    if value is None:
        return None
    return value.detach().clone() if isinstance(value, tg.Tensor) else value * 1


_SCOPE["handed_out"] = handed_out
