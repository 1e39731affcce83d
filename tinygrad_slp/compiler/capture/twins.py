"""Stand-ins for everything that a step can reach.

A step is recorded on twins and never on the real objects. So recording changes nothing, and the
step can read nothing without leaving a guard that notices when it changes.
"""

import functools
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...checks.warning import in_library
from ...engine import grad_mode
from ...engine.op import Value
from ...engine.tensor import Tensor
from ...nn.parameter import Parameter
from ..program.instructions import Refusal
from . import bytecode
from .guards import Guards, is_bare, is_plain
from .proxies import DictProxy, Proxy, SuperProxy, describe
from .recorder import Recorder
from .traced_array import TracedArray
from .trust import ARRAY_MAKERS, is_trusted

MOST_LEVELS = 32
_DICTS = (dict, OrderedDict, defaultdict)


class TensorRecord:
    """How a tensor's twin began, so that what the step did to it can be repeated."""

    def __init__(self, twins: "Twins", real: Tensor, name: str, is_input: bool) -> None:
        self.twins, self.real, self.name, self.is_input = twins, real, name, is_input
        self.fields: dict[str, Any] = {}
        self.first_read: dict[str, Any] = {}
        self.first_set: dict[str, int] = {}  # How long the program was by then.
        self.twin: Any = None


def _watched(field: str) -> property:
    """A field that is guarded only if the step reads it before it sets it."""

    def read(twin: Any) -> Any:
        record = twin._record
        if field not in record.fields:
            path, value = f"{record.name}.{field}", getattr(record.real, field)
            if field == "used_by" and value is not None:
                record.twins.guards.require(f"{path} == {record.twins.guards.name(value)}")
            else:  # A gradient is a new tensor on each step, like a batch.
                value = record.twins.of_input(value, path)
            record.fields[field] = record.first_read[field] = value
        return record.fields[field]

    def write(twin: Any, value: Any) -> None:
        twin._record.fields[field] = value
        twin._record.first_set.setdefault(field, len(twin._record.twins.recorder.program))

    return property(read, write)


class TensorTwin(Tensor):
    _record: TensorRecord
    stored_grad = _watched("stored_grad")
    used_by = _watched("used_by")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name == "array":
            raise AttributeError(name)
        raise Refusal(f"it reads the attribute {name} of a tensor")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "array" and getattr(self, "array", value) is not value:
            raise Refusal(
                "it gives a tensor new memory; change it in place, as in p.data -= change"
            )
        if not name.startswith("_") and not hasattr(Tensor, name):
            raise Refusal(f"it sets the attribute {name} of a tensor")
        super().__setattr__(name, value)

    def __hash__(self) -> int:
        self._record.twins.compares_identity |= self._record.is_input
        return object.__hash__(self)


class ParameterTwin(TensorTwin, Parameter):
    pass


class Input(NamedTuple):
    """An array that is copied in on each call, from the local variable `name`."""

    name: str
    recorded: TracedArray
    real: Value


class _Globals(dict[str, Any]):
    def __init__(self, twins: "Twins", function: Any) -> None:
        super().__init__(__builtins__={}, __name__=function.__module__)
        self.twins, self.function = twins, function

    def __getitem__(self, name: str) -> Any:
        for scope in (self.function.__globals__, self.function.__builtins__):
            if name in scope:
                return self.twins.of(scope[name], self.twins.guards.item(scope, name))
            self.twins.guards.absent(scope, name)
        raise NameError(name)


def _super(*args: Any) -> SuperProxy:
    if args:
        return SuperProxy(*args)
    frame = sys._getframe(1)
    return SuperProxy(frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])


def _isinstance(value: Any, kinds: Any) -> bool:
    is_number = type(value) is TracedArray and value.is_scalar
    return isinstance(value.value[()] if is_number else value, kinds)


class Twins:
    def __init__(self, recorder: Recorder, pinned: set[int]) -> None:
        self.recorder, self.guards = recorder, Guards()
        self.pinned = pinned  # The ids of input arrays that are used where they lie, not copied.
        self.tensors: list[TensorRecord] = []
        self.inputs: list[Input] = []
        self.outdated: set[int] = set()  # Objects that a call put off until the end will change.
        self.user_code: set[CodeType] = set()
        self.compares_identity = False
        self._twins: dict[int, tuple[Any, str | None, Any]] = {}
        self._functions: dict[FunctionType, Callable[..., Any]] = {}
        self._level = 0

    def of(self, value: Any, path: str | None = None, is_fixed: bool = False) -> Any:
        """The twin of what `path` leads to, which must be this very object in every replay.

        `is_fixed` is the library's word that a list, dict or shape in it never changes.
        """
        if is_plain(value):
            self.guards.equal(path, value)
            return value
        self.guards.identical(path, value)
        if id(value) not in self._twins:
            twin = self._deeper(self._make, value, is_fixed)
            self._twins[id(value)] = (twin, None, value)
        twin, input_name, _ = self._twins[id(value)]
        self.guards.identical(input_name, value)
        return twin

    def _deeper(self, make: Callable[..., Any], *args: Any) -> Any:
        self._level += 1
        if self._level > MOST_LEVELS:
            raise Refusal(f"it reads lists that are nested over {MOST_LEVELS} deep")
        twin = make(*args)
        self._level -= 1
        return twin

    def _make(self, value: Any, is_fixed: bool) -> Any:
        kind, guards = type(value), self.guards
        if is_trusted(value) or kind is object:
            return value
        if getattr(kind, "is_compiled_step", False):  # Once is enough.
            return self.of(value.function)
        if value is super or value is isinstance:
            return _super if value is super else _isinstance
        if id(value) in ARRAY_MAKERS:
            return lambda *args, **kwargs: self.recorder.new_array(value(*args, **kwargs))
        if kind in (Tensor, Parameter):
            record = self._tensor(value, guards.name(value), False)
            guards.require(f"{record.name}.array is {guards.name(value.array)}", after_edits=True)
            record.twin.array = self.recorder.on_state(value.array)
            return record.twin
        if kind is np.ndarray and value.dtype.kind in "biuf" and value.dtype.isnative:
            if not is_fixed:
                guards.require(f"{guards.name(value)}.shape == {guards.name(value.shape)}")
                guards.identical(f"{guards.name(value)}.flags.writeable", value.flags.writeable)
            return self.recorder.on_state(value)
        if kind is list and not is_fixed:
            guards.require(f"len({guards.name(value)}) == {len(value)}")
            return _ListTwin(
                [self.of(x, f"{guards.name(value)}[{i}]") for i, x in enumerate(value)]
            )
        if kind is list or _is_tuple(value):
            items = [self.of(x, None, is_fixed) for x in value]
            return _ListTwin(items) if kind is list else _tuple_like(value, items)
        if kind in _DICTS:
            twin_of = functools.partial(self.of, is_fixed=is_fixed)
            return DictProxy(self, value, None if is_fixed else guards.name(value), twin_of)
        if kind is MethodType:
            return MethodType(self.of(value.__func__), self.of(value.__self__))
        if kind is functools.partial:
            parts = [self.of(x) for x in (value.func, value.args, value.keywords)]
            return functools.partial(parts[0], *parts[1], **parts[2])
        return Proxy(self, value)

    def of_input(self, value: Any, path: str) -> Any:
        """The twin of an argument. Arrays, tensors and their containers may be new on each call."""
        kind, guards = type(value), self.guards
        array = value.array if kind is Tensor else value
        is_data = type(array) is np.ndarray and array.dtype.kind in "biuf" and array.dtype.isnative
        is_container = kind in (list, dict) or _is_tuple(value)
        if is_plain(value) or id(array) in self.pinned or not (is_data or is_container):
            return self.of(value, path)
        if id(value) in self._twins:
            twin, input_name, _ = self._twins[id(value)]
            guards.require(f"{path} is {input_name or guards.name(value)}")
            return twin
        name = f"x{len(guards.conditions)}"
        guards.require(f"type({name} := {path}) is {guards.name(kind)}")
        twin = self._data(value, name) if is_data else self._deeper(self._container, value, name)
        self._twins[id(value)] = (twin, name, value)
        return twin

    def _container(self, value: Any, name: str) -> Any:
        guards = self.guards
        if type(value) is dict:
            return DictProxy(self, value, name, self.of_input)
        guards.require(f"len({name}) == {len(value)}")
        listed = [self.of_input(x, f"{name}[{i}]") for i, x in enumerate(value)]
        return _ListTwin(listed) if type(value) is list else _tuple_like(value, listed)

    def _data(self, value: Any, name: str) -> Any:
        guards, is_tensor = self.guards, isinstance(value, Tensor)
        array, source = (value.array, f"{name}.array") if is_tensor else (value, name)
        guards.require(f"({name}a := {source}).shape == {guards.name(array.shape)}")
        dtype = guards.name(array.dtype)
        guards.require(f"{name}a.dtype is {dtype} or {name}a.dtype == {dtype}")
        recorded = self.recorder.on_input(array)
        self.inputs.append(Input(f"{name}a", recorded, array))
        if not is_tensor:
            return recorded
        record = self._tensor(value, name, True)
        record.twin.array = recorded
        return record.twin

    def _tensor(self, real: Tensor, name: str, is_input: bool) -> TensorRecord:
        guards, tracked = self.guards, real.requires_grad
        if tracked:
            guards.require(f"{name}.is_tracked", after_edits=not is_input)
            if is_input or not real.is_leaf:
                guards.require(f"{name}.is_leaf is {real.is_leaf}")
        else:
            guards.require(f"not {name}.is_tracked", after_edits=not is_input)
            if is_input or real.view_of:  # A view is tracked once its base has had a tracked write.
                base_is_untracked = f"not {name}.view_of or not {name}.view_of[0].is_tracked"
                guards.require(f"({base_is_untracked} or not {name}.requires_grad)")
        if not real.is_leaf:
            raise Refusal("it uses a tracked tensor that was computed before the call; detach() it")
        record = TensorRecord(self, real, name, is_input)
        record.twin = twin = object.__new__(
            ParameterTwin if type(real) is Parameter else TensorTwin
        )
        twin._record, twin.node, twin.view_of, twin.is_tracked = record, None, None, tracked
        self.tensors.append(record)
        return record

    def real_key(self, key: Any) -> Any:
        """What a twin that is used as a dict key stands for."""
        if isinstance(key, TensorTwin) and not key._record.is_input:
            return key._record.real
        if type(key) is Proxy or is_plain(key):
            return getattr(key, "_real", key)
        raise Refusal(f"it looks up {describe(key)} in a dict")

    def check_readable(self, real: Any) -> None:
        if id(real) in self.outdated:
            raise Refusal("it reads the learning rate after the scheduler's step; step that last")

    def rebuilt(self, function: FunctionType) -> Callable[..., Any]:
        """The same code over twins of its globals, closure and defaults."""
        if function not in self._functions:
            self._functions[function] = self._rebuild(function)
        return self._functions[function]

    def _rebuild(self, function: FunctionType) -> Callable[..., Any]:
        code, guards, name = function.__code__, self.guards, self.guards.name(function)
        scope: dict[str, Any] = function.__globals__
        if not in_library(code.co_filename):
            guards.identical(f"{name}.__code__", code)
            self.compares_identity |= bytecode.check(code)
            self.user_code.add(code)
            scope = _Globals(self, function)
        elif scope is not vars(grad_mode):  # `@no_grad()` wraps users' code.
            raise Refusal(f"it calls {describe(function)}, which is not part of training")
        cells = tuple(
            CellType(self.of(cell.cell_contents, f"{guards.name(cell)}.cell_contents"))
            for cell in function.__closure__ or ()
        )
        defaults = function.__defaults__ and self.of(function.__defaults__, f"{name}.__defaults__")
        twin = FunctionType(code, scope, function.__name__, defaults, cells)
        if function.__kwdefaults__:
            twin.__kwdefaults__ = dict(self.of(function.__kwdefaults__, f"{name}.__kwdefaults__"))
        return twin


def _refuse_change(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise Refusal("it changes a list that outlives the call")


class _ListTwin(list[Any]):
    __setitem__ = __iadd__ = __imul__ = append = extend = insert = _refuse_change
    pop = remove = clear = sort = reverse = _refuse_change


def _is_tuple(value: Any) -> bool:
    return type(value) is tuple or (isinstance(value, tuple) and is_bare(type(value)))


def _tuple_like(original: Any, items: list[Any]) -> Any:
    return tuple.__new__(type(original), items)
