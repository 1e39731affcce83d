"""Layers, activations, losses and starting values."""

import numpy as np
import pytest

import tinygrad_slp as tg

from .harness import array_of, check, namespace, run, table, torch
from .scenes import Scene, scenes

ACTIVATIONS = table("""
    nn.Sigmoid()(x), F.sigmoid(x) ¦ nn.Tanh()(x), F.tanh(x) ¦ nn.ReLU()(x), F.relu(x)
    nn.LeakyReLU()(x), nn.LeakyReLU(c)(x), F.leaky_relu(x, negative_slope=0.2)
    nn.ELU()(x), nn.ELU(alpha=c)(x), F.elu(x, 0.3) ¦ nn.SiLU()(x), F.silu(x) ¦ nn.LogSigmoid()(x)
    nn.Softplus()(x), nn.Softplus(2, 1)(x), F.softplus(x, beta=0.5, threshold=3)
    nn.GELU()(x), F.gelu(x * 3) ¦ nn.GELU("tanh")(x), F.gelu(x * 3, approximate="tanh")
    nn.Softmax(dim)(x), F.softmax(x, dim=dim), F.softmax(x)
    nn.LogSoftmax(dim)(x), F.log_softmax(x, dim), F.log_softmax(x) ¦ x.logsumexp(dim)
    a = x * 1; nn.ReLU(inplace=True)(a); a ¦ a = x * 1; nn.LeakyReLU(0.1, True)(a); a
    a = x * 1; nn.ELU(inplace=True)(a); a ¦ a = x * 1; nn.SiLU(inplace=True)(a); a
""")
LAYERS = table("""
    filled(nn.Linear(last, 3, bias=flag))(x) ¦ F.linear(x, matrix.T, matrix[0]), F.linear(x, vector)
    nn.Identity(3)(x), nn.Flatten()(x) ¦ nn.Flatten(dim, dim2)(x) ¦ F.normalize(x, 2, dim)
    nn.Dropout(0.0)(x), nn.Dropout(1.0)(x), nn.Dropout().eval()(x), F.dropout(x, training=False)
    filled(nn.LayerNorm(last, 0.01, flag, keep))(x) ¦ filled(nn.LayerNorm(shape[-2:], 0.01))(x)
    F.layer_norm(x, [last], vector, vector * 2, eps=0.1) ¦ F.layer_norm(x.double(), [last])
    m = filled(nn.BatchNorm1d(classes, 0.01, 0.3, flag, keep)); m(x), m(z), m.state_dict()
    m = filled(nn.BatchNorm1d(classes, 0.01, None)); m(x.data), m(z.data), m.eval()(x), *m.buffers()
    m = filled(nn.BatchNorm1d(classes).double()); m(x.data).shape, m.eval()(z), list(m.buffers())
    filled(nn.BatchNorm1d(classes, 0.01, track_running_stats=False)).eval()(x)
    F.batch_norm(x.unsqueeze(-1).flatten(2), None, None, training=True, eps=0.01)
    F.cosine_similarity(x, y, dim), F.cosine_similarity(x, z, -1, 1e-3) ¦ F.cosine_similarity(x, z)
    F.pad(x, (dim, k), value=c), F.pad(index, [1, 2]) ¦ F.pad(x, (1, dim2, dim, 0))
    F.pad(x[None], (dim, 1), "reflect") ¦ F.pad(x[None], (dim, 7, 1, dim2), "replicate")
    F.pad(x[None], (dim, dim2), "circular") ¦ F.softmax(x, dim, dtype=torch.float64)
    m = nn.LazyLinear(3, flag, dtype=x.dtype); m(x); filled(m)(x), repr(m)
    m = nn.Tanh(); m.register_forward_hook(lambda m, args, out: out * args[0]); m(x)
    filled(nn.Embedding(5, 2))(index), x
    filled(nn.Embedding(5, 2, padding_idx=dim))(index.int()), x
    F.embedding(index, matrix, padding_idx=0) ¦ F.one_hot(index), F.one_hot(labels, 7)
    m = filled(nn.Sequential(nn.Linear(last, 4), nn.Tanh(), nn.Linear(4, 2))); m(x), m[:2](z)
    m = filled(nn.ModuleList([nn.Linear(last, 2), nn.LayerNorm(last)])); m[0](x), m.state_dict()
    m = nn.Sequential(nn.Linear(2, 3), nn.Sequential(nn.ReLU())); [n for n, _ in m.named_modules()]
    x.grad, y.grad = z.data, y.data * 2; nn.utils.clip_grad_norm_([x, y], abs(c)), x.grad, y.grad
    x.grad = z.data; nn.utils.clip_grad_norm_(x, 0.5, norm_type=inf if flag else 1), x.grad
    x.grad = z.data; nn.utils.clip_grad_value_([x], 0.5), x.grad
""")
LOSSES = table("""
    nn.MSELoss(reduction=reduction)(x, z), F.mse_loss(x, z) ¦ F.mse_loss(x, y, reduction=reduction)
    nn.L1Loss(reduction=reduction)(x, z), F.l1_loss(x, z) ¦ F.l1_loss(x, y, reduction=reduction)
    F.mse_loss(x, z, reduction=reduction, weight=p.data + 1) ¦ F.l1_loss(x, z, weight=p.data + 1)
    nn.SmoothL1Loss(reduction=reduction, beta=abs(c))(x, z), F.smooth_l1_loss(x, y)
    nn.HuberLoss(reduction, 0.5)(x, z), F.huber_loss(x, z)
    nn.BCELoss(reduction=reduction)(p, q.data) ¦ F.binary_cross_entropy(p, q)
    nn.BCELoss(y.data.abs(), reduction=reduction)(p, q.data)
    nn.BCEWithLogitsLoss(reduction=reduction)(x, q), F.binary_cross_entropy_with_logits(x, q)
    nn.BCEWithLogitsLoss(p.data, reduction=reduction, pos_weight=q.data + 2)(x, q)
    nn.KLDivLoss(reduction=reduction)(x, p), F.kl_div(x, p, reduction="batchmean")
    F.kl_div(x, (p + 0.1).log(), reduction=reduction, log_target=True)
    F.binary_cross_entropy_with_logits(x, q, pos_weight=torch.tensor(3.0))
""")
CLASS_LOSSES = table("""
    nn.CrossEntropyLoss()(x, labels), F.cross_entropy(x, labels, w, reduction=reduction)
    nn.CrossEntropyLoss(w, ignore_index=1, reduction=reduction)(x, labels)
    nn.CrossEntropyLoss(w, reduction=reduction, label_smoothing=0.2)(x, labels)
    F.cross_entropy(x, labels, w, ignore_index=0, reduction=reduction, label_smoothing=0.3)
    F.cross_entropy(x, labels.where(labels > 0, -100), w, reduction=reduction)
    nn.CrossEntropyLoss(w, reduction=reduction, label_smoothing=0.1 * keep)(x, q)
    nn.NLLLoss(w, reduction=reduction)(x, labels), F.nll_loss(x, labels.to(torch.uint8))
    nn.NLLLoss(w, ignore_index=1, reduction=reduction)(x, labels) ¦ F.nll_loss(x, labels, w)
""")
WITH_EXTREMES = ("smooth", "ties", "extreme")


@pytest.mark.parametrize("source", LAYERS)
def test_layer(source):
    check(source, scenes(dims=(1, 3), sides=(2, 3, 1, 5)))


@pytest.mark.parametrize("source", ACTIVATIONS + LOSSES)
def test_activation_or_loss(source):
    check(source, scenes(WITH_EXTREMES))


@pytest.mark.parametrize("source", CLASS_LOSSES)
def test_class_loss(source):
    # No dim is 1, because a single class is an error here.
    check(source, scenes(WITH_EXTREMES, dims=(1, 4), sides=(2, 3, 4)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("source", ACTIVATIONS + LOSSES + CLASS_LOSSES)
def test_extreme_logits_stay_finite(source, dtype):
    facts, backward = run(tg, source, Scene((16, 4), "extreme", dtype, 0))
    values = facts["value"] if isinstance(facts["value"], tuple) else [facts["value"]]
    assert all(x.isfinite().all() for x in [*values, *backward().values()])


@pytest.mark.parametrize(
    "source",
    table("""
    nn.init.xavier_uniform_(w) ¦ nn.init.xavier_normal_(w, gain=nn.init.calculate_gain("tanh"))
    nn.init.kaiming_uniform_(w) ¦ nn.init.kaiming_uniform_(w, a=2, mode="fan_out")
    nn.init.kaiming_normal_(w, nonlinearity="relu") ¦ nn.init.kaiming_normal_(w.view(50, 40, 10))
    nn.init.normal_(w, 1, 3) ¦ nn.init.uniform_(w, -1, 3) ¦ nn.init.constant_(w, 0.3)
    nn.init.orthogonal_(w, 2) ¦ torch.stack([nn.init.orthogonal_(x) for x in w.view(-1, 2, 2)])
    nn.init.zeros_(w) ¦ nn.init.ones_(w) ¦ nn.Linear(50, 400).weight ¦ nn.Linear(3, 20_000).bias
    nn.Embedding(200, 100).weight ¦ nn.LayerNorm(9).weight ¦ nn.BatchNorm1d(9).bias
    nn.Dropout(0.3)(torch.ones(20_000)) ¦ torch.rand(20_000) ¦ torch.randn(20_000)
    torch.randint(-2, 3, (20_000,)) ¦ torch.normal(2.0, 3.0, (20_000,)) ¦ torch.randperm(20_000)
    torch.multinomial(torch.tensor([1.0, 0, 3, 6]), 20_000, True) ¦ w.normal_() ¦ w.uniform_()
    torch.multinomial(torch.tensor([1.0, 0, 3, 6]).repeat(20_000, 1), 2)[:, 1]
    """),
)
def test_random_values_have_the_same_distribution(source):
    torch.manual_seed(0)
    ours, theirs = (
        array_of(eval(source, {**namespace(lib), "w": lib.full((50, 400), 9.0)}))
        for lib in (tg, torch)
    )
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    # Kolmogorov and Smirnov's test: equal distributions differ by this much once in 30,000 tries.
    ours, theirs = np.sort(ours, None), np.sort(theirs, None)
    points = np.concatenate([ours, theirs])
    gaps = np.searchsorted(ours, points, "right") - np.searchsorted(theirs, points, "right")
    assert np.abs(gaps).max() / ours.size < 0.0235
    assert ours.std() == pytest.approx(theirs.std(), rel=0.03)
