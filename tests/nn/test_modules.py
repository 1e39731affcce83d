"""How modules find, switch, convert and print their members."""

import math

import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 3), nn.Dropout(), nn.Linear(3, 1, bias=False))
        self.scale = nn.Parameter(tg.ones(1))
        self.register_buffer("calls", tg.tensor(0))
        self.register_buffer("shift", tg.zeros(2), persistent=False)
        self.plain = tg.ones(1)

    def forward(self, x):
        self.calls += 1
        return self.body(x - self.shift) * self.scale


def names(members):
    return [name for name, _ in members]


def test_members_are_found_by_path_own_ones_first():
    net, in_body = Net(), ["body.0.weight", "body.0.bias", "body.2.weight"]
    assert names(net.named_parameters()) == ["scale", *in_body]
    assert names(net.named_parameters(recurse=False)) == ["scale"]
    assert names(net.named_buffers()) == ["calls", "shift"]
    assert names(net.named_modules()) == ["", "body", "body.0", "body.1", "body.2"]
    assert list(net.children()) == [net.body]
    assert list(net.state_dict()) == ["scale", "calls", *in_body]


def test_members_can_be_replaced_and_removed():
    net = Net()
    net.body[2] = nn.Identity()
    net.body[0].bias = None
    del net.scale
    net.calls = net.calls + 5
    assert list(net.state_dict()) == ["calls", "body.0.weight"]
    assert net.state_dict()["calls"] == 5


def test_a_shared_layer_is_listed_once_but_saved_under_each_name():
    layer = nn.Linear(1, 1, bias=False)
    model = nn.Sequential(layer, layer)
    assert names(model.named_parameters()) == ["0.weight"]
    assert list(model.state_dict()) == ["0.weight", "1.weight"]
    assert model(tg.ones(1)) == layer.weight**2


def test_apply_visits_children_first():
    net, seen = Net(), []
    assert net.apply(seen.append) is net
    assert seen == [*net.body, net.body, net]


def test_train_and_eval_reach_every_module():
    net = Net()
    assert not any(module.training for module in net.eval().modules())
    assert all(module.training for module in net.train().modules())


def test_converting_keeps_parameters_trainable_and_integers_whole():
    net = Net()
    optimizer, scale = tg.optim.Adam(net.parameters(), lr=0.5), net.scale
    net(tg.ones(8, 2)).sum().backward()
    assert net.double() is net and net.scale is scale
    assert {x.dtype for x in (scale, scale.grad, net.shift, net(tg.ones(2)))} == {tg.float64}
    assert (net.calls.dtype, net.plain.dtype) == (tg.int64, tg.float32)
    optimizer.step()
    assert abs(scale.item() - 1) == pytest.approx(0.5)


def test_zero_grad_drops_or_zeroes():
    layer = nn.Linear(1, 1)
    layer(tg.ones(1)).backward()
    layer.zero_grad(set_to_none=False)
    assert layer.bias.grad.tolist() == [0]
    layer.zero_grad()
    assert layer.bias.grad is None


def test_loading_copies_into_the_same_parameters():
    net, source = Net(), Net().double()
    weight = net.body[0].weight
    net.load_state_dict(source.state_dict())
    assert net.body[0].weight is weight and weight.equal(source.body[0].weight.float())
    source.scale.data.zero_()
    assert (net.scale.item(), net.scale.dtype) == (1, tg.float32)


def test_loose_loading_reports_what_it_skipped():
    layer = nn.Linear(1, 1)
    report = layer.load_state_dict({"bias": tg.tensor([7.0]), "other": tg.ones(1)}, strict=False)
    assert (report.missing_keys, report.unexpected_keys) == (["weight"], ["other"])
    assert layer.bias.item() == 7


@pytest.mark.parametrize("container", [lambda layers: nn.Sequential(*layers), nn.ModuleList])
def test_containers_act_as_lists(container):
    layers = [nn.Linear(1, 1), nn.ReLU(), nn.Linear(1, 1)]
    held = container(layers[:2]).append(layers[2])
    assert (list(held), len(held), held[-1]) == (layers, 3, layers[2])
    assert type(held[1:]) is type(held) and list(held[1:]) == layers[1:]
    assert len(list(held.parameters())) == 4
    with pytest.raises(IndexError):
        held[3]


def test_repr_shows_the_tree():
    assert repr(Net()).splitlines() == [
        "Net(",
        "  (body): Sequential(",
        "    (0): Linear(in_features=2, out_features=3, bias=True)",
        "    (1): Dropout(p=0.5, inplace=False)",
        "    (2): Linear(in_features=3, out_features=1, bias=False)",
        "  )",
        ")",
    ]


def test_a_module_without_forward_says_so():
    with pytest.raises(NotImplementedError, match="ModuleList has no forward"):
        nn.ModuleList()(1)


def test_dropout_keeps_the_mean_and_rests_in_eval():
    layer, x = nn.Dropout(0.75), tg.ones(20_000, requires_grad=True)
    out = layer(x)
    out.sum().backward()
    assert set(out.tolist()) == {0, 4} and x.grad.equal(out)
    assert out.mean().item() == pytest.approx(1, abs=0.05)
    assert layer.eval()(x).equal(x)


def test_batch_norm_learns_statistics_only_in_training():
    layer, x = nn.BatchNorm1d(1, eps=0, momentum=0.5), tg.tensor([[1.0], [3.0]])
    assert layer(x).tolist() == [[-1], [1]]
    assert layer.eval()(x[1:]).item() == pytest.approx(2 / math.sqrt(1.5))
    assert [buffer.item() for buffer in layer.buffers()] == [1, 1.5, 1]


def test_the_padding_row_of_an_embedding_never_trains():
    table = nn.Embedding(3, 1, padding_idx=0)
    table(tg.tensor([0, 2, 2])).sum().backward()
    assert (table.weight[0].item(), table.weight.grad.tolist()) == (0, [[0], [0], [2]])


@pytest.mark.parametrize(
    ("init", "variance"),
    [
        (lambda weight: weight, 1 / (3 * 400)),
        (nn.init.xavier_uniform_, 2 / (400 + 100)),
        (nn.init.xavier_normal_, 2 / (400 + 100)),
        (nn.init.kaiming_uniform_, 2 / 400),
        (lambda weight: nn.init.kaiming_normal_(weight, mode="fan_out"), 2 / 100),
    ],
)
def test_initial_weights_have_the_right_spread(init, variance):
    weight = nn.Linear(400, 100).weight
    assert init(weight) is weight and weight.is_leaf and weight.requires_grad
    assert weight.square().mean().item() == pytest.approx(variance, rel=0.03)
