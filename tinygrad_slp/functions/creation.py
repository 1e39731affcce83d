"""Functions that make tensors."""

from typing import Any, TypedDict, Unpack

import numpy as np

from ..arrays import dtypes, sampling
from ..arrays.intake import floats_from, to_array
from ..compat.unsupported import check_device, pytorch_keywords
from ..engine.op import Shape, Value
from ..engine.tensor import Tensor
from ..methods.shapes import sizes_from
from ..tracing import all_true, new_array

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "Generator", "IntTensor",
    "LongTensor", "arange", "as_tensor", "bernoulli", "empty", "empty_like", "eye", "from_numpy",
    "full", "full_like", "get_rng_state", "initial_seed", "linspace", "manual_seed", "multinomial",
    "normal", "ones", "ones_like", "rand", "rand_like", "randint", "randint_like", "randn",
    "randn_like", "randperm", "set_rng_state", "tensor", "zeros", "zeros_like",
]  # fmt: skip


class Options(TypedDict, total=False):
    """What every factory takes."""

    dtype: Any
    requires_grad: bool
    device: Any
    pin_memory: bool


@pytorch_keywords
def _made(
    array: Value,
    dtype: Any = None,
    requires_grad: bool = False,
    device: Any = None,
    pin_memory: bool = False,
) -> Tensor:
    check_device(device)
    array = array if dtype is None else array.astype(dtypes.as_dtype(dtype), copy=False)
    result = Tensor.holding(new_array(array))
    if requires_grad:
        result.requires_grad = True
    return result


_made.__wrapped__.__qualname__ = "A tensor factory"  # type: ignore[attr-defined]


def _dtype(options: Options, default: dtypes.DType | None = None) -> dtypes.DType:
    asked = options.get("dtype")
    return (default or dtypes.get_default_dtype()) if asked is None else dtypes.as_dtype(asked)


def _shape(sizes: Any, size: Any = None) -> Shape:
    shape = sizes_from(sizes if size is None else [size])
    if shape and min(shape) < 0:
        raise ValueError(f"A shape has no negative sizes, but got {shape}.")
    return shape


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of `data`. Integers stay integers, and Python floats get the default dtype."""
    data = data.array if isinstance(data, Tensor) else data
    dtype = None if options.get("dtype") is None else _dtype(options)
    return _made(to_array(data, dtype), **options)


@pytorch_keywords
def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """As `tensor`, but without a copy where the data is an array or tensor of the right dtype."""
    check_device(device)
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    if isinstance(data, Tensor):
        return data.cast(wanted or data.dtype)
    return Tensor.holding(to_array(data, wanted, copy=False))


def from_numpy(array: Value) -> Tensor:
    """A tensor on the array's own memory."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy takes an array, not a {type(array).__name__}. Use tensor().")
    return as_tensor(array)


class _TensorOf(type):
    dtype: dtypes.DType

    def __call__(cls, *data: Any) -> Tensor:
        if len(data) == 1 and isinstance(data[0], (int, np.integer)):
            return zeros(data[0], dtype=cls.dtype)
        if len(data) == 1 and isinstance(data[0], Tensor):
            return data[0].cast(cls.dtype)
        return Tensor.holding(floats_from(list(data), cls.dtype))

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance.dtype == cls.dtype


def _tensor_of(name: str, dtype: dtypes.DType) -> _TensorOf:
    doc = f"Makes a {dtype} tensor from data or from a shape."
    return _TensorOf(name, (), {"dtype": dtype, "__doc__": doc, "__module__": __name__})


FloatTensor = _tensor_of("FloatTensor", dtypes.float32)
DoubleTensor = _tensor_of("DoubleTensor", dtypes.float64)
LongTensor = _tensor_of("LongTensor", dtypes.int64)
IntTensor = _tensor_of("IntTensor", dtypes.int32)
ByteTensor = _tensor_of("ByteTensor", dtypes.uint8)
BoolTensor = _tensor_of("BoolTensor", dtypes.boolean)


def zeros(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    return _made(np.zeros(_shape(sizes, size), _dtype(options)), **options)


empty = zeros


def ones(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    return _made(np.ones(_shape(sizes, size), _dtype(options)), **options)


def full(size: Any, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    value = _number(fill_value)
    dtype = _dtype(options, dtypes.of_number(value))
    return _made(np.full(_shape([size]), value, dtype), **options)


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, (Tensor, np.generic)) else value


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    return _made(np.eye(n, m, dtype=_dtype(options)), **options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    bounds = [_number(x) for x in ((0, start, step) if end is None else (start, end, step))]
    if not bounds[2]:
        raise ValueError("arange got a step of 0. Use a positive or a negative one.")
    dtype = _dtype(options, dtypes.result_type(bounds))
    return _made(np.arange(*bounds).astype(dtype, copy=False), **options)


def linspace(start: Any, end: Any, steps: int, **options: Unpack[Options]) -> Tensor:
    points = np.linspace(_number(start), _number(end), steps)
    return _made(points.astype(_dtype(options)), **options)


Generator = sampling.Generator


def rand(
    *sizes: Any, size: Any = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    return _made(sampling.uniform(_shape(sizes, size), _dtype(options), generator), **options)


def randn(
    *sizes: Any, size: Any = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    return _made(sampling.normal(_shape(sizes, size), _dtype(options), generator), **options)


def randint(
    low: int = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`randint(high, size)` or `randint(low, high, size)`."""
    if size is None:
        high, size = None, high
    low, high = sizes_from((0, low) if high is None else (low, high))
    if size is None or low >= high:
        raise ValueError("randint needs low < high and a size, as in randint(0, 10, (5,)).")
    return _made(sampling.sample(generator, "integers", low, high, _shape([size])), **options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    return _made(sampling.sample(generator, "permutation", *_shape([n])), **options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    mean, std = (x.array if isinstance(x, Tensor) else _number(x) for x in (mean, std))
    if not all_true(std >= 0):
        raise ValueError("normal got a negative std. Use 0 or more.")
    shape = np.broadcast_shapes(np.shape(mean), np.shape(std)) if size is None else _shape([size])
    dtype = _dtype(options, dtypes.result_type([mean, std, 0.0]))
    noise = Tensor.holding(sampling.normal(shape, dtype, generator))
    return _made((noise * std + mean).array, **options)


@pytorch_keywords
def multinomial(
    input: Any, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Draw positions along the last dim, in proportion to the weights there."""
    weights = Tensor.of(input).array.astype(np.float64)
    usable = weights.ndim in (1, 2) and all_true((weights >= 0) & (weights < np.inf))
    if not usable or not all_true(np.sum(weights > 0, -1) >= (1 if replacement else num_samples)):
        raise ValueError(
            "multinomial needs a vector or rows of finite weights, none negative, with enough "
            "above 0 for the samples. Use softmax on logits, or replacement=True."
        )
    if not replacement or num_samples == 1:
        # Each position waits an exponential time at its own rate; the first to arrive are drawn.
        waits = Tensor.holding(sampling.sample(generator, "standard_exponential", weights.shape))
        return (Tensor.holding(weights) / waits).topk(num_samples).indices  # type: ignore[no-any-return]
    rows = np.cumsum(np.atleast_2d(weights), -1)
    points = sampling.sample(generator, "random", (len(rows), num_samples)) * rows[:, -1:]
    drawn = np.stack([np.searchsorted(row, at, "right") for row, at in zip(rows, points)])
    return Tensor.holding(drawn.reshape(*weights.shape[:-1], num_samples))


def bernoulli(input: Any, *, generator: Generator | None = None) -> Tensor:
    chances = Tensor.of(input)
    return (rand_like(chances, generator=generator) < chances).to(chances.dtype)


def _like(input: Any, options: Options) -> Options:
    return {**options, "dtype": _dtype(options, Tensor.of(input).dtype)}


def zeros_like(input: Any, **options: Unpack[Options]) -> Tensor:
    return zeros(Tensor.of(input).shape, **_like(input, options))


empty_like = zeros_like


def ones_like(input: Any, **options: Unpack[Options]) -> Tensor:
    return ones(Tensor.of(input).shape, **_like(input, options))


def full_like(input: Any, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    return full(Tensor.of(input).shape, fill_value, **_like(input, options))


def rand_like(input: Any, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    return rand(Tensor.of(input).shape, generator=generator, **_like(input, options))


def randn_like(
    input: Any, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    return randn(Tensor.of(input).shape, generator=generator, **_like(input, options))


def randint_like(input: Any, low: int = 0, high: Any = None, **options: Unpack[Options]) -> Tensor:
    return randint(low, high, Tensor.of(input).shape, **_like(input, options))


def manual_seed(seed: int) -> Generator:
    return sampling.default_generator().manual_seed(seed)


def initial_seed() -> int:
    return sampling.default_generator().initial_seed()


def get_rng_state() -> Tensor:
    return Tensor.holding(sampling.default_generator().get_state())


def set_rng_state(new_state: Any) -> None:
    sampling.default_generator().set_state(new_state)
