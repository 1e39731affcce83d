"""The `tg.name(x)` spelling of each tensor method, and the functions of several tensors."""

import builtins
import functools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from ..arrays import dtypes
from ..compat.unsupported import pytorch_keywords
from ..engine.tensor import Tensor, apply
from ..ops import numpy_names, selection

__all__ = [
    "abs", "add", "all", "allclose", "amax", "amin", "any", "argmax", "argmin", "argsort",
    "bincount", "bmm", "cat", "ceil", "chunk", "clamp", "clip", "clone", "concat", "concatenate",
    "cos", "count_nonzero", "cumsum", "detach", "div", "divide", "dot", "eq", "equal", "exp",
    "expm1", "flatten", "floor", "gather", "ge", "gt", "hstack", "index_select",
    "is_floating_point", "is_tensor", "isclose", "isfinite", "isinf", "isnan", "le", "log", "log10",
    "log1p", "log2", "log_softmax", "logical_and", "logical_not", "logical_or", "logsumexp", "lt",
    "matmul", "max", "maximum", "mean", "meshgrid", "min", "minimum", "mm", "mul", "multiply", "mv",
    "ne", "neg", "nonzero", "norm", "numel", "outer", "permute", "pow", "prod", "ravel", "relu",
    "remainder", "reshape", "round", "rsqrt", "scatter", "sigmoid", "sign", "sin", "softmax",
    "sort", "split", "sqrt", "square", "squeeze", "stack", "std", "sub", "subtract", "sum", "t",
    "tanh", "topk", "transpose", "true_divide", "unbind", "unique", "unsqueeze", "var", "vstack",
    "where",
]  # fmt: skip

P = ParamSpec("P")
R = TypeVar("R")


def _function(method: Callable[Concatenate[Tensor, P], R]) -> Callable[Concatenate[Any, P], R]:
    @functools.wraps(method)
    def function(input: Any, *args: P.args, **kwargs: P.kwargs) -> R:
        return call(Tensor.of(input), *args, **kwargs)

    call = method if hasattr(method, "__wrapped__") else pytorch_keywords(method)
    return cast("Callable[Concatenate[Any, P], R]", function)


abs = _function(Tensor.__abs__)
add = _function(Tensor.add)
all = _function(Tensor.all)
allclose = _function(Tensor.allclose)
amax = _function(Tensor.amax)
amin = _function(Tensor.amin)
any = _function(Tensor.any)
argmax = _function(Tensor.argmax)
argmin = _function(Tensor.argmin)
argsort = _function(Tensor.argsort)
ceil = _function(Tensor.ceil)
chunk = _function(Tensor.chunk)
clamp = _function(Tensor.clamp)
clip = clamp
clone = _function(Tensor.clone)
cos = _function(Tensor.cos)
cumsum = _function(Tensor.cumsum)
detach = _function(Tensor.detach)
div = _function(Tensor.__truediv__)
dot = _function(Tensor.dot)
eq = _function(Tensor.__eq__)
equal = _function(Tensor.equal)
exp = _function(Tensor.exp)
expm1 = _function(Tensor.expm1)
flatten = _function(Tensor.flatten)
floor = _function(Tensor.floor)
gather = _function(Tensor.gather)
ge = _function(Tensor.__ge__)
gt = _function(Tensor.__gt__)
isclose = _function(Tensor.isclose)
isfinite = _function(Tensor.isfinite)
isinf = _function(Tensor.isinf)
isnan = _function(Tensor.isnan)
le = _function(Tensor.__le__)
log = _function(Tensor.log)
log1p = _function(Tensor.log1p)
log10 = _function(Tensor.log10)
log_softmax = _function(Tensor.log_softmax)
logsumexp = _function(Tensor.logsumexp)
lt = _function(Tensor.__lt__)
matmul = _function(Tensor.__matmul__)
max = _function(Tensor.max)
maximum = _function(Tensor.maximum)
mean = _function(Tensor.mean)
min = _function(Tensor.min)
minimum = _function(Tensor.minimum)
mm = _function(Tensor.__matmul__)
mul = _function(Tensor.__mul__)
ne = _function(Tensor.__ne__)
neg = _function(Tensor.__neg__)
norm = _function(Tensor.norm)
numel = _function(Tensor.numel)
outer = _function(Tensor.outer)
permute = _function(Tensor.permute)
pow = _function(Tensor.__pow__)
prod = _function(Tensor.prod)
relu = _function(Tensor.relu)
remainder = _function(Tensor.__mod__)
reshape = _function(Tensor.reshape)
round = _function(Tensor.round)
scatter = _function(Tensor.scatter)
sigmoid = _function(Tensor.sigmoid)
sign = _function(Tensor.sign)
sin = _function(Tensor.sin)
softmax = _function(Tensor.softmax)
sort = _function(Tensor.sort)
split = _function(Tensor.split)
sqrt = _function(Tensor.sqrt)
square = _function(Tensor.square)
squeeze = _function(Tensor.squeeze)
std = _function(Tensor.std)
sub = _function(Tensor.sub)
sum = _function(Tensor.sum)
t = _function(Tensor.t)
tanh = _function(Tensor.tanh)
topk = _function(Tensor.topk)
transpose = _function(Tensor.transpose)
unbind = _function(Tensor.unbind)
unsqueeze = _function(Tensor.unsqueeze)
var = _function(Tensor.var)
bincount = _function(Tensor.bincount)
count_nonzero = _function(Tensor.count_nonzero)
index_select = _function(Tensor.index_select)
is_floating_point = _function(Tensor.is_floating_point)
log2 = _function(Tensor.log2)
logical_and = _function(Tensor.logical_and)
logical_not = _function(Tensor.logical_not)
logical_or = _function(Tensor.logical_or)
nonzero = _function(Tensor.nonzero)
ravel = _function(Tensor.ravel)
rsqrt = _function(Tensor.rsqrt)
unique = _function(Tensor.unique)
multiply, divide, true_divide, subtract, mv, bmm = mul, div, div, sub, matmul, matmul


def _parts(name: str, tensors: Sequence[Any]) -> list[Tensor]:
    if not isinstance(tensors, (list, tuple)) or not tensors:
        raise ValueError(f"{name} takes a list of one or more tensors, as in {name}([a, b]).")
    return [Tensor.of(part) for part in tensors]


@pytorch_keywords
def cat(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join tensors along a dim that they have. `tensor([])` joins with anything."""
    parts = _parts("cat", tensors)
    if builtins.any(part.ndim > 1 for part in parts):
        dtype = dtypes.result_type([part.array for part in parts])
        parts = [part.cast(dtype) for part in parts if part.shape != (0,)]
    return numpy_names.concatenate(parts, dim)  # type: ignore[no-any-return]


concat = concatenate = cat


@pytorch_keywords
def stack(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dim."""
    return numpy_names.stack(_parts("stack", tensors), dim)  # type: ignore[no-any-return]


def hstack(tensors: Sequence[Any]) -> Tensor:
    parts = [part if part.ndim else part.reshape(1) for part in _parts("hstack", tensors)]
    return cat(parts, 0 if parts[0].ndim == 1 else 1)


def vstack(tensors: Sequence[Any]) -> Tensor:
    return cat([x if x.ndim > 1 else x.reshape(1, -1) for x in _parts("vstack", tensors)])


@pytorch_keywords
def where(condition: Any, input: Any = None, other: Any = None) -> Any:
    """`input` where the condition holds, else `other`. Alone, the condition's true positions."""
    condition = Tensor.of(condition)
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    return apply(selection.where, condition.as_mask(condition), input, other)


@pytorch_keywords
def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    vectors = list(tensors[0] if isinstance(tensors[0], (list, tuple)) else tensors)
    positions = np.meshgrid(*(range(len(x)) for x in vectors), indexing=indexing)  # type: ignore[call-overload]
    return tuple(Tensor.of(vector)[at] for vector, at in zip(vectors, positions))


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, Tensor)
