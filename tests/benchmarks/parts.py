"""Each feature beside PyTorch, small and large: python -m tests.benchmarks.parts [word ...]

Ops, layers and losses are timed forward and backward. PyTorch is shown at its better thread count.
"""

import importlib
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

from .processes import in_own_process

SIZES = {"small": (32, 16), "large": (1024, 512)}

DIFFERENTIATED = {
    "arithmetic": "x * y + x / 2",
    "broadcasting": "x * row + row",
    "exp, log, sqrt": "(x.exp() + 1).log().sqrt()",
    "sin, pow": "x.sin() ** 3",
    "where, clamp": "lib.where(x > 0, x, y).clamp(-1, 1)",
    "maximum": "lib.maximum(x, y)",
    "matmul": "x @ y.T",
    "sum, mean": "x.sum(0) + x.mean()",
    "var": "x.var(1)",
    "norm": "x.norm()",
    "max": "x.max(1).values",
    "cumsum": "x.cumsum(1)",
    "topk": "x.topk(3).values",
    "logsumexp": "x.logsumexp(1)",
    "reshape, transpose": "x.T.reshape(-1)",
    "cat, stack": "lib.stack([lib.cat([x, y])] * 2)",
    "slices": "x[1:, ::2]",
    "index arrays": "x[labels]",
    "einsum": "lib.einsum('ij,kj->ik', x, y)",
    "rows in a loop": "sum(x[:32].unbind())",
    "Categorical": "lib.distributions.Categorical(logits=x).log_prob(labels)",
    "Normal": "lib.distributions.Normal(x, chances + 1).log_prob(target)",
    "in-place writes": "x.clone().mul_(y)",
    **{
        name.partition("(")[0]: f"module(x) ¦ nn.{name}"
        for name in [
            *("Sigmoid()", "Tanh()", "ReLU()", "LeakyReLU()", "ELU()", "SiLU()", "Softplus()"),
            *("Softmax(1)", "LogSoftmax(1)", "Linear(n, n)", "Dropout()", "BatchNorm1d(n)"),
            *("LayerNorm(n)", "GELU()"),
        ]
    },
    "Embedding": "module(labels) ¦ nn.Embedding(n, n)",
    **{
        name: f"module(x, target) ¦ nn.{name}()"
        for name in ("MSELoss", "L1Loss", "SmoothL1Loss", "BCEWithLogitsLoss")
    },
    "BCELoss": "module(chances, target) ¦ nn.BCELoss()",
    "CrossEntropyLoss": "module(x, labels) ¦ nn.CrossEntropyLoss()",
    "CrossEntropyLoss, weighted": "module(x, labels) ¦ nn.CrossEntropyLoss(lib.ones(n))",
    "NLLLoss": "module(x, labels) ¦ nn.NLLLoss()",
    "KLDivLoss": "module(x, target) ¦ nn.KLDivLoss(reduction='batchmean')",
}
OTHERS = {
    "SGD": "module.step() ¦ lib.optim.SGD(params, 1e-6, fused=True)",
    "SGD, momentum": "module.step() ¦ lib.optim.SGD(params, 1e-6, 0.9, fused=True)",
    "Adam": "module.step() ¦ lib.optim.Adam(params, 1e-6, fused=True)",
    "AdamW": "module.step() ¦ lib.optim.AdamW(params, 1e-6, fused=True)",
    "RMSprop": "module.step() ¦ lib.optim.RMSprop(params, 1e-6)",
    "Adagrad": "module.step() ¦ lib.optim.Adagrad(params, 1e-6)",
    "clip_grad_norm_": "nn.utils.clip_grad_norm_(model.parameters(), 1e9)",
    "no_grad inference": "module(x) ¦ lib.no_grad()(model.forward)",
    "DataLoader epoch": "list(module) ¦ data.DataLoader(table, 16, shuffle=True)",
    "DataLoader, own Dataset": "list(module) ¦ data.DataLoader(list(zip(target, labels)), 16)",
    "save": "lib.save(model.state_dict(), path)",
    "load": "model.load_state_dict(lib.load(path)) ¦ lib.save(model.state_dict(), path)",
}


def scope_for(lib, rows, n, folder):
    rng, nn = np.random.default_rng(0), lib.nn

    def drawn(method, *shape):
        return lib.tensor(method(shape, dtype="float32"))

    model = nn.Sequential(nn.Linear(n, n), nn.ReLU(), nn.Linear(n, n), nn.ReLU(), nn.Linear(n, 10))
    scope = {"lib": lib, "nn": nn, "data": lib.utils.data, "n": n, "path": Path(folder) / "model"}
    scope |= {name: drawn(rng.standard_normal, rows, n).requires_grad_() for name in "xy"}
    scope |= {"row": drawn(rng.random, n).requires_grad_(), "target": drawn(rng.random, rows, n)}
    scope |= {"chances": drawn(rng.random, rows, n).requires_grad_(), "model": model}
    scope |= {"labels": lib.tensor(rng.integers(0, n, rows)), "params": list(model.parameters())}
    scope["table"] = lib.utils.data.TensorDataset(scope["target"], scope["labels"])
    model(scope["x"]).square().mean().backward()
    return scope


def seconds_for(lib, scope, source, differentiate):
    statement, _, setup = source.partition(" ¦ ")
    scope["module"] = eval(setup or "None", scope)
    run = forward = eval(f"lambda: {statement}", scope)
    if differentiate:
        leaves = [scope[name] for name in ("x", "y", "row", "chances")]
        leaves += scope["module"].parameters() if setup else []
        seed = lib.ones_like(forward())

        def run():
            for leaf in leaves:
                leaf.grad = None
            forward().backward(seed)

    calls = max(2, int(0.012 / min(timeit.repeat(run, number=1, repeat=3))))
    return np.median(timeit.repeat(run, number=calls, repeat=5)) / calls


def measure(library, threads, names):
    lib = importlib.import_module(library)
    if threads:
        lib.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as folder:
        return {
            (name, size): seconds_for(
                lib,
                scope_for(lib, *shape, folder),
                (DIFFERENTIATED | OTHERS)[name],
                name not in OTHERS,
            )
            for size, shape in SIZES.items()
            for name in names
        }


def main():
    names = [x for x in DIFFERENTIATED | OTHERS if any(word in x for word in sys.argv[1:] or [""])]
    ours = in_own_process(measure, "tinygrad_slp", None, names)
    theirs = [in_own_process(measure, "torch", threads, names) for threads in (1, 2)]
    print("| | small, µs | torch / ours | large, µs | torch / ours |\n|---|---|---|---|---|")
    for name in names:
        times = [(ours[name, size], min(x[name, size] for x in theirs)) for size in SIZES]
        cells = [f"{own * 1e6:,.0f} | {peer / own:.2f}" for own, peer in times]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
