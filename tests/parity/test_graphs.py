"""Random programs that reuse values, take views and write in place."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_slp as tg

from .harness import array_of, assert_same, gradients, namespace, table, torch, unless_refused

# Each takes 3 by 3 tensors and gives one. All are finite wherever their inputs are moderate.
FORMULAS = table("""
    A + B ¦ A - B[0] ¦ A * B ¦ A / (B * B + 1) ¦ -A ¦ A % 0.7 ¦ A.tanh() ** 3 ¦ A.square()
    (A.abs() + 1) ** B.tanh() ¦ (A * A + 1).sqrt() ¦ A.sin().exp() ¦ A.cos().expm1() ¦ A.clone()
    (A.abs() + 1).log() ¦ A.abs().log1p() ¦ (A * A + 2).log10() ¦ A.sigmoid() ¦ A.relu()
    A.sign() + B.round() ¦ A.floor() * B.ceil() ¦ A.clamp(-0.5, 1) ¦ A.clamp(min=B) ¦ A.clamp(max=B)
    A.maximum(B) ¦ A.minimum(B) ¦ A.where(B > 0, B) ¦ A * ((A <= B) | ~(B != 0)) ¦ A.long() * B
    F.leaky_relu(A) ¦ F.elu(A) ¦ F.silu(A) ¦ F.softplus(A) ¦ A.softmax(0) ¦ A.log_softmax(-1)
    A @ B ¦ F.linear(A, B, A[1]) ¦ A[0].outer(B[:, 1]) ¦ A + B @ A[2]
    F.layer_norm(A, [3], eps=0.1)
    A - B.sum(0) ¦ A * B.mean() ¦ A + B.amax(1, True) ¦ A + B.amin() ¦ A + B.max(0).values
    A + B.var(1) ¦ A + B.norm(dim=0) ¦ A + B.logsumexp(0) ¦ A + B.prod(1) ¦ A.cumsum(1)
    A.sort(0).values ¦ A[[2, 0, 2]] ¦ A.gather(1, B.argsort()) ¦ torch.cat([A, B])[1::2]
    torch.stack([A[0], B[1], A[:, 2]], 1) ¦ A[:1].repeat(3, 1) ¦ A.detach() * B
    A + F.mse_loss(A, B) ¦ F.smooth_l1_loss(A, B, reduction="none") ¦ A + F.nll_loss(B, A.argmax(1))
    A + F.binary_cross_entropy_with_logits(A, B.sigmoid())
    A + F.binary_cross_entropy(A.tanh().sigmoid(), B.sigmoid())
""")
VIEWS = table("""
    A.T ¦ A[:] ¦ A[None].squeeze(0) ¦ A.permute(1, 0)[...] ¦ A.reshape(9).view(3, 3) ¦ A.detach()
    A[1].expand(3, 3) ¦ A.contiguous() ¦ A[:, :1].expand(3, 3).T
""")
# What is written is cloned first, since a write from overlapping memory has no defined result.
WRITES = table("""
    A += B.clone() ¦ A -= 1 ¦ A *= B.clone() ¦ A /= B * B + 1 ¦ A.relu_() ¦ A.clamp_(-1, 1)
    A.zero_() ¦ A.copy_(B.clone()) ¦ A[0] = B[1].clone() ¦ A[:, 1] *= 2 ¦ A[1, 2] = B.sum()
    A[B > 0] = 0.5 ¦ A[[2, 0]] += B[:2].clone() ¦ A.T[1:].mul_(B[0].clone()) ¦ A[1][::2].fill_(3)
    A[0, 0].add_(B[2, 2].clone()) ¦ A.scatter_(1, B.argsort(), B.clone()) ¦ F.elu(A, inplace=True)
""")
START = ["x", "y", "v0", "v1", "v2"]


@st.composite
def programs(draw):
    """Lines, each with the name of the tensor that it writes to, if any."""
    names, lines = list(START), []
    kinds = [st.sampled_from(templates) for templates in (FORMULAS, VIEWS, WRITES)]
    for template in draw(st.lists(st.one_of(kinds), min_size=4, max_size=14)):
        a, b = (draw(st.sampled_from(names[::-1])) for _ in "AB")
        line = template.replace("A", a).replace("B", b)
        if template in WRITES:
            lines.append((line, a))
        else:
            names.append(f"v{len(names) - 2}")
            lines.append((f"{names[-1]} = {line}", None))
    return lines


def start(lib, seed):
    rng = np.random.default_rng(seed)
    x, y = (lib.tensor(rng.normal(size=(3, 3)), requires_grad=True) for _ in "xy")
    constant = lib.tensor(rng.normal(size=(3, 3)))
    return {**namespace(lib), "x": x, "y": y, "v0": x + y, "v1": y * 2, "v2": constant}


def values(lib, scope):
    return {name: value for name, value in scope.items() if isinstance(value, lib.Tensor)}


def accepted_by_pytorch(lines, seed):
    """Drop each line with which PyTorch would refuse the program, or its numbers grow large."""

    def runs(candidate, written):
        scope = start(torch, seed)
        exec("\n".join(candidate), scope)
        tensors = values(torch, scope).values()
        gradients(torch, tensors, {})
        # PyTorch lets some writes into expanded memory through, with no defined result.
        is_defined = not written or 0 not in scope[written].stride()
        return is_defined and all(x.abs().max() < 100 for x in tensors)

    kept = []
    for line, written in lines:
        with contextlib.suppress(NameError):  # It uses the result of a line that was dropped.
            kept += [line] if unless_refused(runs, [*kept, line], written) else []
    return kept


def compare_program(lines, seed, second_order):
    ours, theirs = start(tg, seed), start(torch, seed)
    for line in accepted_by_pytorch(lines, seed):
        exec(line, ours)
        exec(line, theirs)
        assert_same(values(tg, ours), values(torch, theirs))
        for name, tensor in values(tg, ours).items():
            assert tensor.requires_grad == theirs[name].requires_grad, name
            # Even out rounding, unseen by the graph, so that both break later ties alike.
            if array_of(tensor).flags.writeable:
                array_of(tensor)[...] = array_of(theirs[name])

    def derivatives(lib, scope):
        leaves, outputs = {name: scope[name] for name in "xy"}, values(lib, scope).values()
        if second_order:
            total = sum(output.sin().sum() for output in outputs)
            outputs = lib.autograd.grad(total, list(leaves.values()), create_graph=True)
        return gradients(lib, outputs, leaves)

    if expected := unless_refused(derivatives, torch, theirs):
        assert_same(derivatives(tg, ours), expected, "gradient", better_than_nan=True)


@settings(max_examples=settings().max_examples * 4)
@given(programs(), st.integers(0, 99), st.booleans())
def test_random_program(lines, seed, second_order):
    compare_program(lines, seed, second_order)


@pytest.mark.parametrize("template", FORMULAS + VIEWS)
def test_a_write_after_an_op_is_allowed_wherever_pytorch_allows_it(template):
    line = template.replace("A", "v0").replace("B", "v1")
    for written in ["v0", "v1", "v3"]:
        compare_program([(f"v3 = {line}", None), (f"{written} *= 2", written)], 0, False)
