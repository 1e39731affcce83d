"""A layer and an activation with hand-written backward passes."""

import numpy as np
import torch
from torch.autograd import Function, gradcheck
from torch.nn.parameter import Parameter

rng = np.random.default_rng(4)


class Affine(Function):
    @staticmethod
    def forward(ctx, x, weight, bias=None):
        ctx.save_for_backward(x, weight)
        out = x.mm(weight.t())
        out += bias.unsqueeze(0).expand_as(out)
        return out

    @staticmethod
    def backward(ctx, grad_output):
        x, weight = ctx.saved_tensors
        grad_x = grad_output.mm(weight) if ctx.needs_input_grad[0] else None
        return grad_x, grad_output.t().mm(x), grad_output.sum(0)


class Floor(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, lowest):
        ctx.save_for_backward(x)
        ctx.lowest = lowest
        return x.clamp(min=lowest)

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        grad_input = grad_output.clone()
        grad_input[x < ctx.lowest] = 0
        return grad_input, None


class Dense(torch.nn.Module):
    def __init__(self, n_in, n_out):
        super().__init__()
        self.weight = Parameter(torch.Tensor(n_out, n_in))
        self.register_parameter("bias", Parameter(torch.empty(n_out)))
        self.weight.data.copy_(torch.tensor(rng.uniform(-0.5, 0.5, (n_out, n_in))))
        torch.nn.init.zeros_(self.bias)

    def forward(self, x):
        return Affine.apply(x, self.weight, self.bias)


probe = [torch.randn(s, dtype=torch.double, requires_grad=True) for s in [(2, 3), (4, 3), (4,)]]
passed = gradcheck(Affine.apply, tuple(probe), eps=1e-6, atol=1e-4)

x = torch.Tensor(rng.normal(size=(30, 3)).tolist())
y = x.abs().sum(1, keepdim=True)
first, second = Dense(3, 8), Dense(8, 1)
optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], 0.02, momentum=0.9)
losses = []
for _ in range(40):
    loss = torch.nn.functional.mse_loss(second(Floor.apply(first(x), -0.1)), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
results = {"losses": losses, "passed": passed, "weight": first.weight}
