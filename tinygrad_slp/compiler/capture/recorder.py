"""Turning what happens to recorded arrays into a program. The user's memory is never written."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from ... import tracing
from ...checks.overwrites import owner
from ...engine.op import Value
from ..program.costs import Budget
from ..program.instructions import Buffer, Instruction, Refusal, View, copying, whole
from .traced_array import TracedArray

MOST_INSTRUCTIONS = 50_000


def _replaced(value: Any, replace: Callable[[TracedArray], Any]) -> Any:
    """Nested arguments with every recorded array replaced."""
    if isinstance(value, TracedArray):
        return replace(value)
    if isinstance(value, (list, tuple)):
        items = [_replaced(item, replace) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if type(value) is dict:
        return {key: _replaced(item, replace) for key, item in value.items()}
    return value


def _example(value: Any) -> Any:
    return _replaced(value, lambda x: x.value.item() if x.weak else x.value)


class Recorder:
    """`fuses` says whether loops will be compiled, which favours other forms of a few steps."""

    def __init__(self, fuses: bool) -> None:
        self.fuses = fuses
        self.program: list[Instruction] = []
        self.budget: Budget | None = None
        self.doubted = False  # Some check on values came out false.
        self.state: dict[int, TracedArray] = {}
        self._state_views: dict[int, TracedArray] = {}
        self._constants: dict[Any, View] = {}

    def refuse(self, reason: str, just_now: bool = False) -> NoReturn:
        raise Refusal(reason, just_now)

    def _emit(self, instruction: Instruction) -> None:
        if len(self.program) == MOST_INSTRUCTIONS:
            self.refuse(f"it does over {MOST_INSTRUCTIONS:,} array operations; compile one step")
        if self.budget:
            self.budget.spend(instruction)
        self.program.append(instruction)

    # ---- Where arrays come from

    def on_state(self, array: Value) -> TracedArray:
        """A stand-in for an array that the replay will find at the same address."""
        memory = owner(array)
        if id(memory) not in self.state:
            self.state[id(memory)] = TracedArray(self, memory, Buffer(memory, "state"))
        root = self.state[id(memory)]
        if array is not memory and id(array) not in self._state_views:
            self._state_views[id(array)] = root.viewed_as(array)
        return root if array is memory else self._state_views[id(array)]

    def on_input(self, example: Value, weak: bool = False) -> TracedArray:
        memory = np.array(example, order="C")
        return TracedArray(self, memory, Buffer(memory, "input"), weak=weak)

    def _result(self, value: Any, weak: bool = False) -> TracedArray:
        memory = np.asarray(value)
        memory = memory if memory.base is None else memory.copy("K")
        if memory.dtype.kind not in "biuf":
            self.refuse(f"it makes an array of {memory.dtype}")
        result = TracedArray(self, memory, Buffer(memory, "temporary"), weak=weak)
        result.is_scalar |= isinstance(value, np.generic)
        return result

    def _place(self, operand: Any, dtype: Any = None) -> View:
        """Python numbers, and arrays that came from no input, become constants."""
        if isinstance(operand, TracedArray):
            is_cast = operand.weak and dtype is not None and operand.dtype != dtype
            return (operand.astype(dtype) if is_cast else operand).place
        array = np.array(operand, dtype if type(operand) in (int, float, bool) else None, order="C")
        key = (array.dtype, array.shape, array.tobytes())
        return self._constants.setdefault(key, whole(array, "constant"))

    def _writable(self, target: Any) -> Value:
        """Where the example of a write goes: a copy, if the memory is the user's."""
        if not isinstance(target, TracedArray) or not target.flags.writeable:
            self.refuse("it writes into an array that it cannot follow")
        return target.value.copy() if target.buffer.role == "state" else target.value

    def _apart(self, view: View, out: View) -> View:
        """An operand that overlaps the output is copied first, as NumPy does."""
        if view.buffer is not out.buffer or view == out:
            return view
        spare = whole(np.empty(view.shape, view.dtype), "temporary")
        self._emit(copying(view, spare))
        return spare

    # ---- What NumPy's dispatch hands over

    def copied(self, source: Any, example: Value, weak: bool = False) -> TracedArray:
        result = self._result(example, weak)
        self._emit(copying(self._place(source), result.place))
        return result

    def assign(self, target: TracedArray, values: Any) -> None:
        self._writable(target)[...] = _example(values)
        source = self._apart(self._place(values, target.dtype), target.place)
        extra = max(len(source.shape) - target.ndim, 0)
        source = source._replace(shape=source.shape[extra:], strides=source.strides[extra:])
        self._emit(copying(source, target.place))

    def map(self, ufunc: np.ufunc, operands: tuple[Any, ...], out: Any) -> Value:
        examples = _example(operands)
        kinds = [type(x) if type(x) in (int, float) else np.asarray(x).dtype for x in examples]
        *dtypes, _ = ufunc.resolve_dtypes((*kinds, None))
        inputs = [self._place(operand, dtype) for operand, dtype in zip(operands, dtypes)]
        weak = not any(isinstance(x, (np.ndarray, np.generic)) for x in examples)
        if out is None or getattr(out, "is_scalar", False):
            out = self._result(ufunc(*examples), weak)
        else:
            ufunc(*examples, out=self._writable(out))
        inputs = [self._apart(view, out.place) for view in inputs]
        self._emit(Instruction("map", ufunc, tuple(inputs), out.place, tuple(dtypes)))
        return out

    def where(self, condition: Any, a: Any, b: Any) -> Value:
        result = self._result(np.where(*_example((condition, a, b))))
        dtypes = (np.dtype(bool), result.dtype, result.dtype)
        inputs = tuple(self._place(x, dtype) for x, dtype in zip((condition, a, b), dtypes))
        self._emit(Instruction("map", np.where, inputs, result.place, dtypes))
        return result

    def reduce(self, ufunc: np.ufunc, x: TracedArray, axis: Any = 0, **options: Any) -> Value:
        keepdims = options.pop("keepdims", False)
        if ufunc is np.maximum and x.size and options == {"initial": -np.inf}:
            options = {}
        if options:
            return self.call(ufunc.reduce, (x, axis), {"keepdims": keepdims, **options})
        axes = np.lib.array_utils.normalize_axis_tuple(
            range(x.ndim) if axis is None else axis, x.ndim
        )
        result = self._result(ufunc.reduce(x.value, axes, keepdims=keepdims))
        self._emit(Instruction("reduce", ufunc, (x.place,), result.place, axes=axes))
        return result

    def dot(self, a: Any, b: Any) -> Value:
        if {np.ndim(a), np.ndim(b)} - {1, 2} or a.dtype != b.dtype:
            return self.call(np.dot, (a, b), {})
        result = self._result(np.dot(*_example((a, b))))
        self._emit(Instruction("dot", np.dot, (self._place(a), self._place(b)), result.place))
        return result

    def take(self, x: TracedArray, rows: Any, axis: int | None = None) -> Value:
        if axis not in (None, 0) or not x.flags.c_contiguous:
            return self.call(np.take, (x, rows, axis), {})
        x = x.reshape(-1) if axis is None else x
        result = self._result(np.take(x.value, _example(rows), 0))
        self._emit(Instruction("take", np.take, (x.place, self._place(rows)), result.place))
        return result

    def concatenate(self, parts: Any, axis: int | None = 0) -> Value:
        result, start = self._result(np.concatenate(_example(list(parts)), axis)), 0
        for part in parts:
            part = np.ravel(part) if axis is None else part
            stop = start + part.shape[axis or 0]
            result[(*[slice(None)] * ((axis or 0) % result.ndim), slice(start, stop))] = part
            start = stop
        return result

    def _bound(self, function: Any, args: Any, kwargs: Any) -> tuple[Any, tuple[View, ...]]:
        """The call as a function of just its recorded arrays, and those arrays."""
        places: list[View] = []

        def hole(array: TracedArray) -> TracedArray:
            places.append(array.place)
            return _HOLE

        args, kwargs = _replaced((args, kwargs), hole)

        @functools.wraps(function, ("__name__",), ())
        def bound(*arrays: Value) -> Value:
            remaining = iter(arrays)
            filled_args, filled_kwargs = _replaced((args, kwargs), lambda _: next(remaining))
            return function(*filled_args, **filled_kwargs)

        return bound, tuple(places)

    def call(self, function: Any, args: Any, kwargs: Any) -> Value:
        value = function(*_example(args), **_example(kwargs))
        if isinstance(args[0], TracedArray) and args[0].shares_memory_with(value):
            return args[0].viewed_as(value)
        result = self._result(value)
        self._emit(Instruction("call", *self._bound(function, args, kwargs), result.place))
        return result

    def update(self, function: Any, args: Any) -> None:
        function(self._writable(args[0]), *_example(args[1:]))
        self._emit(Instruction("update", *self._bound(function, args, {}), args[0].place))

    # ---- What `tracing` hands over

    def as_array(self, value: Value) -> Value:
        """A NumPy scalar cannot be written to, so its array is a copy that can."""
        if not isinstance(value, TracedArray):
            return np.asarray(value)
        return self.copied(value, np.array(value.value)) if value.is_scalar else value

    def new_array(self, array: Value) -> Value:
        if isinstance(array, TracedArray):
            return array
        return self.copied(array, np.array(array))

    def _check(self, function: Any, arrays: list[TracedArray], is_true: Any) -> bool:
        self.doubted |= not is_true
        if is_true:
            self._emit(Instruction("check", function, tuple(x.place for x in arrays), None))
        return bool(is_true)

    def all_true(self, condition: Any) -> bool:
        if not isinstance(condition, TracedArray):
            return bool(np.all(condition))
        if condition.ndim:
            condition = np.logical_and.reduce(condition, None)
        return self._check(bool, [condition], condition.value)

    def labels_in_range(self, labels: TracedArray, count: int) -> bool:
        if self.fuses:
            return self.all_true((labels >= 0) & (labels < count))
        is_true = ((labels.value >= 0) & (labels.value < count)).all()
        return self._check(lambda array: tracing.labels_in_range(array, count), [labels], is_true)

    def squares_are_finite(self, vectors: list[Value]) -> bool:
        return self.all_true(functools.reduce(np.add, [np.dot(x, x) for x in vectors]) < math.inf)

    def as_float(self, scalar: Value) -> Value:
        if not isinstance(scalar, TracedArray):
            return float(scalar)
        return self.copied(scalar, scalar.value.astype(float), weak=True)

    def draw_random(self, generator: Any, method: str, *args: Any) -> Value:
        generator = getattr(generator, "_real", generator)
        result = self._result(getattr(np.random.default_rng(0), method)(*args))
        function = functools.partial(getattr(generator, method), *args)
        self._emit(Instruction("draw", function, (), result.place, generator=generator))
        return result

    def flush_tiny(self, arrays: Iterable[TracedArray], floor: float, due: TracedArray) -> None:
        limit = due * floor
        for array in arrays:
            if self.fuses:
                array[...] = np.where(np.abs(array) < limit, 0, array)
            else:
                function = functools.partial(_flush, floor)
                self._emit(Instruction("update", function, (array.place, due.place), array.place))


def _flush(floor: float, array: Value, due: Value) -> None:
    tracing.flush_tiny([array], floor, due)


_HOLE = TracedArray(None, None, None)  # type: ignore[arg-type]
