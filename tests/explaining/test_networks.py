"""A whole network is written as a textbook writes it, and every line is true as printed."""

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F

from .reader import Reader, assert_true_as_written, formulas
from .test_explain import FEATURES, OUTCOMES, first_weights, leaf


@pytest.fixture(autouse=True)
def _in_float64():
    tg.set_default_dtype(tg.float64)
    yield
    tg.set_default_dtype(tg.float32)


def weights(*shape):
    return tg.randn(*shape, requires_grad=True)


def two_layers():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 3))
    return model, tg.randn(12, 3), tg.randint(0, 3, (12,))


# ---- A course's exercises


def test_a_classifier():
    model, X, y = two_layers()
    L = F.cross_entropy(model(X), y)
    expected = [
        "forward",
        "z₁ = X · W₁ᵀ + b₁",
        "a₁ = tanh(z₁)",
        "z₂ = a₁ · W₂ᵀ + b₂",
        "L = cross_entropy(z₂, y)",
        "backward, with δₖ = ∂L/∂zₖ",
        "δ₂ = (1/12)(softmax(z₂) − one_hot(y))",
        "∂L/∂W₂ = δ₂ᵀ · a₁",
        "∂L/∂b₂ = Σ₀(δ₂)",
        "δ₁ = (δ₂ · W₂) ⊙ (1 − a₁²)",
        "∂L/∂W₁ = δ₁ᵀ · X",
        "∂L/∂b₁ = Σ₀(δ₁)",
        "where",
        "W₁ = 0.weight",
        "b₁ = 0.bias",
        "W₂ = 2.weight",
        "b₂ = 2.bias",
    ]
    explanation = assert_true_as_written(L, model)
    assert formulas(explanation) == expected
    for target in (None, model.parameters(), model.named_parameters(), [model[0], model[2]]):
        assert tg.explain(L, target).text == explanation.text
    assert tg.explain(L, dict(model.named_parameters())).text == explanation.text
    assert all(parameter.grad is None for parameter in model.parameters())

    L.backward()
    np.testing.assert_array_equal(explanation.gradients["W₂"], model[2].weight.grad.numpy())
    after = tg.explain(L, model)
    assert formulas(after)[:-1] == expected
    assert "retain_graph=True" in formulas(after)[-1]
    assert after.gradients == dict.fromkeys(["W₁", "b₁", "W₂", "b₂"])


def test_the_2_2_2_exercise_to_nine_digits():
    x, t = np.array([0.05, 0.1]), np.array([0.01, 0.99])
    W1, W2 = leaf([[0.15, 0.2], [0.25, 0.3]]), leaf([[0.4, 0.45], [0.5, 0.55]])
    b1, b2 = leaf(0.35), leaf(0.6)
    E = (0.5 * (t - (W2 @ (W1 @ x + b1).sigmoid() + b2).sigmoid()) ** 2).sum()
    lines = formulas(assert_true_as_written(E))
    assert {"z₁ = W1 · x + b1", "∂E/∂W2 = δ₂ · a₁ᵀ", "δ₁ = (W2ᵀ · δ₂) ⊙ a₁(1 − a₁)"} <= set(lines)

    optimizer = tg.SGD([W1, W2], lr=0.5)
    assert_true_as_written(E, [W1[0, 0], W2[1][0]], optimizer=optimizer)
    text = tg.explain(E, W1[0, 0], optimizer=optimizer, digits=9).text
    assert "∂E/∂W1[0, 0] = δ₁[0] · x[0] = 0.00877135469 · 0.05 = 0.000438567734" in text
    assert "W1[0, 0] ← W1[0, 0] − 0.5 · ∂E/∂W1[0, 0] = 0.15 − 0.5 · 0.000438567734" in text
    assert "0.298371109" in text and "= 0.149780716" in text


def test_a_lecture_on_scalars():
    a, b, c, f = leaf(2), leaf(-3), leaf(10), leaf(-2)
    e = a * b
    d = e + c
    L = d * f
    explanation = assert_true_as_written(L)
    assert {"e = a · b", "∂L/∂d = f", "∂L/∂a = ∂L/∂e · b"} <= set(formulas(explanation))
    assert explanation.gradients == {"a": 6, "b": -4, "c": -2, "f": 4}


def test_a_character_model_with_batch_norm():
    X, y = tg.randint(0, 5, (6, 2)), tg.randint(0, 5, (6,))
    model = nn.Sequential(
        nn.Embedding(5, 2),
        nn.Flatten(),
        nn.Linear(4, 3, bias=False),
        nn.BatchNorm1d(3),
        nn.Tanh(),
        nn.Linear(3, 5),
    )
    L = F.cross_entropy(model(X), y)
    assert {
        "e = E[X]",
        "μ₁ = mean₀(z₁)",
        "σ₁ = √(mean₀((z₁ − μ₁)²) + 1e−5)",
        "x̂₁ = (z₁ − μ₁) / σ₁",
        "n₁ = x̂₁ ⊙ γ₁ + β₁",
        "∂L/∂γ₁ = Σ₀(∂L/∂n₁ ⊙ x̂₁)",
        "δ₁ = (∂L/∂x̂₁ − mean₀(∂L/∂x̂₁) − x̂₁ ⊙ mean₀(∂L/∂x̂₁ ⊙ x̂₁)) / σ₁",
        "∂L/∂E = scatter_add(∂L/∂e, at [X], shape=(5, 2))",
        "γ₁ = 3.weight",
    } <= set(formulas(assert_true_as_written(L, model)))


def test_a_softmax_assignment():
    X, y = np.random.randn(6, 4), np.random.randint(0, 3, 6)
    params = {"W1": weights(4, 5), "b1": weights(5), "W2": weights(5, 3), "b2": weights(3)}
    scores = (X @ params["W1"] + params["b1"]).relu() @ params["W2"] + params["b2"]
    p = scores.exp() / scores.exp().sum(1, keepdim=True)
    L = -p[range(6), y].log().mean() + 0.05 * params["W1"].square().sum()
    lines = formulas(
        assert_true_as_written(L, params, {"X": X, "y": y, "scores": scores, **params})
    )
    assert {"δ₁ = (δ₂ · W2ᵀ) ⊙ [a₁ > 0]", "∂L/∂W1 = Xᵀ · δ₁ + 0.1W1"} <= set(lines)
    assert any(line.startswith("δ₂ = ∂L/∂scores = ") for line in lines)
    assert {"W₁ = params['W1']", "∂L/∂b₂ = Σ₀(δ₂)"} <= set(formulas(assert_true_as_written(L)))


# ---- Random networks

ACTIVATIONS = [tg.tanh, tg.sigmoid, tg.relu, F.leaky_relu, F.elu, F.silu, F.softplus, F.gelu]
ACTIVATIONS += [lambda z: 1 / (1 + (-z).exp()), lambda z: z * z.sigmoid(), lambda z: z.clamp(min=0)]
LOSSES = [
    lambda out, y: F.cross_entropy(out, y.argmax(-1)),
    lambda out, y: F.nll_loss(out.log_softmax(-1), y.argmax(-1)),
    lambda out, y: F.cross_entropy(out, y.argmax(-1), label_smoothing=0.1),
    lambda out, y: F.mse_loss(out, y),
    lambda out, y: F.binary_cross_entropy(out.sigmoid(), y),
    lambda out, y: F.binary_cross_entropy_with_logits(out, y),
    lambda out, y: -(y * out.sigmoid().log() + (1 - y) * (1 - out.sigmoid()).log()).mean(),
    lambda out, y: -(y * out.softmax(-1).log()).sum(-1).mean(),
    lambda out, y: 0.5 * ((out - y) ** 2).sum(),
]


def random_network(seed):
    """Square layers, on which a wrong transpose would not show in the shapes."""
    rng = np.random.default_rng(seed)
    tg.manual_seed(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    n = pick([2, 3])
    shape = pick([(n, n), (5, n), (1, n), (n,)])
    model, X, y = nn.ModuleList(), tg.randn(*shape), tg.rand(*shape)
    variables = {"model": model, "X": X, "y": y}
    h, layers = pick([X, X, 1 - X, F.dropout(X, 0.25)]), []
    for k in range(1, pick([2, 3, 4, 5])):
        kind = pick(["module", "no bias", "rows", "columns", "shared"])
        if kind == "shared" and layers:
            layer = pick(layers)
        elif kind in ("rows", "columns"):
            W = variables[f"W{k}"] = weights(n, n)
            b = variables[f"b{k}"] = weights(n)
            by_rows, by_columns = lambda h, W=W, b=b: h @ W + b, lambda h, W=W: (W @ h.T).T
            layer = by_rows if kind == "rows" else by_columns
        else:
            model.append(layer := nn.Linear(n, n, bias=kind != "no bias"))
        layers.append(layer)
        out = layer(h)
        if rng.random() < 0.3:
            is_batch = len(shape) == 2 and shape[0] > 2 and rng.random() < 0.6
            model.append(norm := nn.BatchNorm1d(n) if is_batch else nn.LayerNorm(n, eps=0.1))
            nn.init.normal_(norm.weight)
            out = norm.train(rng.random() < 0.8)(out)
        out = F.dropout(pick(ACTIVATIONS)(out), pick([0, 0, 0.25]))
        h = h + out if rng.random() < 0.3 else out
        if rng.random() < 0.2:
            variables[pick(["h", "out", "z1", "a2"])] = h
    model.append(head := nn.Linear(n, n))
    return pick(LOSSES)(head(h), y), variables, rng


@pytest.mark.parametrize(
    "seed", [*range(6), *[pytest.param(seed, marks=pytest.mark.long) for seed in range(6, 120)]]
)
def test_random_networks(seed):
    loss, variables, rng = random_network(seed)
    own = [x for name, x in variables.items() if name[0] == "W"]
    parameters = [*own, *variables["model"].parameters()]
    optimizer = tg.SGD(parameters, 0.1, momentum=rng.choice([0, 0.9]), weight_decay=0.01)
    assert_true_as_written(loss, None, variables, optimizer=optimizer)
    assert_true_as_written(loss, parameters[0], variables)
    at = tuple(rng.integers(parameters[0].shape))
    assert_true_as_written(loss, parameters[0][at], variables, optimizer=optimizer)


def test_the_reader_refuses_a_false_line():
    X, W1, W2 = tg.randn(3, 3), weights(3, 3), weights(3, 3)
    L = ((X @ W1).tanh() @ W2).square().sum()
    text, variables = tg.explain(L, digits=17).text, dict(locals())
    Reader(text, variables, L)
    for right, wrong in [("W2ᵀ", "W2"), ("1 − a₁²", "1 − z₁²"), ("Xᵀ · δ₁", "Xᵀ ⊙ δ₁")]:
        with pytest.raises(AssertionError):
            Reader(text.replace(right, wrong), variables, L)


# ---- Residual connections, shared weights, dropout


def test_a_residual_connection():
    X, first, second = tg.randn(4, 3), nn.Linear(3, 3), nn.Linear(3, 3)
    model = nn.ModuleList([first, second])
    h = first(X).tanh()
    out = h + second(h).tanh()
    L = out.square().sum()
    assert "∂L/∂h = δ₂ · W₂ + ∂L/∂out" in formulas(assert_true_as_written(L, model))
    explanation = assert_true_as_written(L, h)
    assert formulas(explanation)[0] == "∂L/∂h = ∂L/∂z₂ · ∂z₂/∂h + ∂L/∂out · ∂out/∂h (direct)"
    assert "∂out/∂h (direct) = 1" in formulas(explanation)
    assert explanation.has_checked_outline


def test_a_residual_block_that_starts_with_a_norm():
    X, model = tg.randn(4, 3), nn.ModuleList([nn.Linear(3, 3) for _ in range(3)])

    def forward(x):
        x = model[0](x).relu()
        return model[2](F.layer_norm(x + model[1](F.layer_norm(x, 3)).tanh(), 3))

    lines = formulas(assert_true_as_written(forward(X).square().sum(), model))
    assert {"z₂ = x̂₁ · W₂ᵀ + b₂", "h₂ = a₁ + a₂", "x̂₂ = (h₂ − μ₂) / σ₂"} <= set(lines)


def test_a_shared_weight_gets_a_sum():
    X, layer = tg.randn(4, 3), nn.Linear(3, 3)
    L = layer(layer(X).tanh()).square().sum()
    lines = formulas(assert_true_as_written(L, layer))
    assert {"z₂ = a₁ · W₁ᵀ + b₁", "∂L/∂W₁ = δ₁ᵀ · X + δ₂ᵀ · a₁"} <= set(lines)


def test_two_products_in_one_layer():
    X, h, U, V, b = tg.randn(4, 2), tg.randn(4, 3), weights(2, 3), weights(3, 3), weights(3)
    L = (X @ U + h @ V + b).tanh().sum()
    assert {"z = X · U + h · V + b", "∂L/∂V = hᵀ · δ"} <= set(formulas(assert_true_as_written(L)))


# ---- Names


def test_a_layer_keeps_its_symbols():
    model, X, y = two_layers()
    L = F.cross_entropy(model(X), y)
    assert "∂L/∂W₂ = δ₂ᵀ · a₁" in formulas(assert_true_as_written(L, model[2]))
    assert "∂L/∂W₂ = (∂L/∂z₂)ᵀ · a₁" in formulas(assert_true_as_written(L, model[2].weight))
    hidden = tg.randn(12, 4)
    L = F.cross_entropy(model[2](hidden), y)
    assert "∂L/∂W₂ = δ₂ᵀ · hidden" in formulas(tg.explain(L, model))
    assert formulas(tg.explain(L, model))[-1] == "The loss does not depend on 0.weight, 0.bias."


def test_the_users_names_win():
    model, X, y = two_layers()
    model[0].weight.named("U")
    logits = model(X)
    cost = F.cross_entropy(logits, y)
    lines = formulas(tg.explain(cost, {"V": model[2].weight, "unused": model[0].weight}))
    assert {"z₁ = X · Uᵀ + b₁", "logits = a₁ · Vᵀ + b₂", "∂cost/∂V = δ₂ᵀ · a₁"} <= set(lines)


def test_a_symbol_never_takes_a_name_that_the_user_has():
    a1, W2, W1 = tg.randn(4, 3), weights(3, 3), weights(3, 3)
    z1 = (a1 @ W2).tanh() @ W1
    lines = formulas(assert_true_as_written(z1.square().sum()))
    assert {"z₁,₂ = a1 · W2", "a₁,₂ = tanh(z₁,₂)", "z1 = a₁,₂ · W1"} <= set(lines)


def test_the_variable_of_a_loop_is_no_name():
    w = first_weights()[0]
    X, first, second = tg.randn(4, 3), weights(3, 3), weights(3, 1)
    L = ((X @ first).tanh() @ second).sum()
    results = []
    for w in (first, second):
        results.append(tg.explain(L, w))
    results += [tg.explain(L, w) for w in (first, second)]
    for _, w in enumerate((first, second)):
        results.append(tg.explain(L, w))
    assert [list(x.gradients) for x in results] == [["first"], ["second"]] * 3


def test_nor_is_one_that_an_earlier_cell_left_behind():
    cells = {"tg": tg, "X": tg.randn(4, 3), "Ws": [weights(3, 3), weights(3, 1)]}
    exec("for p in Ws: p.grad = None", cells)
    explanation = eval("tg.explain((X @ Ws[0] @ Ws[1]).sum())", cells)
    assert formulas(explanation)[-2:] == ["W₁ = Ws[0]", "W₂ = Ws[1]"]


def test_weights_in_a_list_of_lists():
    ws = [[leaf(1), leaf(2)], [leaf(3), leaf(4)]]
    L = ws[0][1] * ws[1][0] * leaf(5)
    assert list(tg.explain(L).gradients) == ["ws[0][1]", "ws[1][0]", "w1"]


def test_a_model_without_a_variable():
    holder = type("Holder", (), {"net": two_layers()[0]})
    assert "W₂ = 2.weight" in formulas(tg.explain(holder.net(tg.ones(1, 3)).sum(), holder.net))


def test_sigmoid_is_spelled_out_beside_a_standard_deviation():
    model, X = nn.Sequential(nn.Linear(3, 3), nn.LayerNorm(3), nn.Sigmoid()), tg.randn(2, 3)
    lines = formulas(assert_true_as_written(model(X).square().sum(), model))
    assert {"x̂ = (z − μ) / σ", "a = sigmoid(n)"} <= set(lines)


# ---- One element, and the update


def test_one_element_of_a_batch():
    X, y = np.array(FEATURES), np.array(OUTCOMES)
    w, b = first_weights()
    J = ((X @ w + b).sigmoid() - y).square().mean()
    explanation = assert_true_as_written(J, w[1, 0])
    assert "∂J/∂w[1, 0] = Σ(X[:, 1] ⊙ δ[:, 0])" in formulas(explanation)
    assert explanation.gradient == pytest.approx(-0.01740148339808093)
    assert list(tg.explain(J, [w[-1], b[0]]).gradients) == ["w[2, 0]", "b[0]"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"weight_decay": 0.1},
        {"maximize": True},
        {"momentum": 0.9},
        {"momentum": 0.9, "dampening": 0.3},
        {"momentum": 0.5, "nesterov": True, "weight_decay": 0.1},
    ],
)
def test_the_update_is_what_step_then_does(settings):
    X, y = np.array(FEATURES), np.array(OUTCOMES)
    w, b = first_weights()
    optimizer = tg.SGD([{"params": [w]}, {"params": [b], "lr": 0.3}], lr=0.05, **settings)
    for _ in range(3):
        J = ((X @ w + b).sigmoid() - y).square().mean()
        explanation = assert_true_as_written(J, optimizer=optimizer)
        optimizer.zero_grad()
        J.backward()
        optimizer.step()
        np.testing.assert_allclose(explanation.reader.scope["w"], w.detach().numpy(), 1e-12)
        np.testing.assert_allclose(explanation.reader.scope["b"], b.detach().numpy(), 1e-12)
    if not settings:
        assert "w ← w − 0.05 · ∂J/∂w" in formulas(explanation)
        assert "w ← w − 0.05 · ∂J/∂w" in formulas(tg.explain(J, w, optimizer=optimizer))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (lambda w: {"optimizer": tg.optim.Adam([w])}, TypeError, "update of SGD, not of Adam"),
        (lambda w: {"optimizer": 0.1}, TypeError, "not of float"),
        (lambda w: {"optimizer": tg.SGD([leaf(1)])}, ValueError, "holds none of the targets"),
        (lambda w: {"digits": 0}, ValueError, "from 1 to 17"),
        (lambda w: {"digits": 2.5}, ValueError, "whole number"),
    ],
)
def test_bad_options(options, error, message):
    w = leaf([1, 2])
    with pytest.raises(error, match=message):
        tg.explain(w.sum(), **options(w))


def test_several_targets_have_no_one_gradient():
    a, b = leaf(1), leaf(2)
    with pytest.raises(AttributeError, match=r"gradients\[name\], for a, b"):
        _ = tg.explain(a * b).gradient


@pytest.mark.parametrize("norm", [nn.BatchNorm1d, nn.LayerNorm])
def test_normalized_data_gets_the_textbooks_letters(norm):
    X, model = tg.randn(5, 3), nn.Sequential(norm(3), nn.Linear(3, 1))
    text = tg.explain(model(X).square().mean(), model).text
    assert "x̂ = (X − mean" in text and "∂L/∂γ" in text and "standardize" not in text
