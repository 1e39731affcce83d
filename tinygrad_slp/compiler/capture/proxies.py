"""Twins of objects and dicts. They guard each thing as it is read, and let nothing be changed."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NoReturn

from ...nn.module import Module
from ..program.instructions import Refusal
from .trust import is_library

_MISSING = object()
_ORDINARY_LOOKUPS: list[Any] = [
    kind.__getattribute__ for kind in (object, ModuleType, SimpleNamespace)
]


def describe(value: Any) -> str:
    name = getattr(value, "__qualname__", None) if callable(value) else None
    return f"{name}()" if isinstance(name, str) else f"a {type(value).__name__}"


def _defined_in(classes: Any, name: str) -> Any:
    return next((vars(cls)[name] for cls in classes if name in vars(cls)), _MISSING)


def _parts(proxy: Any) -> tuple[Any, Any]:
    return object.__getattribute__(proxy, "_parts")  # type: ignore[no-any-return]


def _special(name: str) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        twins, real = _parts(self)
        if isinstance(real, FunctionType) and name == "__call__":
            return twins.rebuilt(real)(*args, **kwargs)
        member = _defined_in(type(real).__mro__, name)
        if not isinstance(member, (FunctionType, property)) or isinstance(real, type):
            verb = "calls" if name == "__call__" else "uses"
            raise Refusal(f"it {verb} {describe(real)}, which a replay cannot follow")
        return class_member(self, type(real).__mro__, name)(*args, **kwargs)

    return method


def class_member(proxy: Any, classes: Any, name: str) -> Any:
    """What the first of these classes that has the name gives the proxy."""
    twins, real = _parts(proxy)
    for cls in classes:
        # The library's own classes do not change, though a user may patch a layer's forward.
        guarded = name == "forward" or not (is_library(cls) or cls is object)
        if name in vars(cls):
            member, path = vars(cls)[name], twins.guards.item(vars(cls), name) if guarded else None
            if name == "forward":  # The same check, but quicker.
                path = f"{twins.guards.name(cls)}.forward" if type(member) is FunctionType else path
            break
        if guarded:
            twins.guards.absent(vars(cls), name)
    else:
        return _MISSING
    if not hasattr(type(member), "__get__"):
        return twins.of(member, path)
    twins.guards.identical(path, member)
    if getattr(type(member), "is_compiled_step", False):
        member = member.function
    if isinstance(member, staticmethod):
        return twins.of(member.__func__)
    if isinstance(member, classmethod):
        cls = real if isinstance(real, type) else type(real)
        return MethodType(twins.of(member.__func__), twins.of(cls))
    if isinstance(member, FunctionType):
        return twins.of(member) if isinstance(real, type) else MethodType(twins.of(member), proxy)
    if isinstance(member, property) and not isinstance(real, type):
        is_getter = type(member.fget) is operator.attrgetter and is_library(cls)
        return (member.fget if is_getter else twins.of(member.fget))(proxy)  # type: ignore[misc]
    if isinstance(member, MemberDescriptorType) and not isinstance(real, type):
        return twins.of(getattr(real, name), twins.guards.attribute(real, name))
    raise Refusal(f"it uses {name} of {describe(real)}, which a replay cannot follow")


class Proxy:
    """Stands for any object. Its methods, the user's or the library's, run with it as `self`."""

    def __init__(self, twins: Any, real: Any) -> None:
        object.__setattr__(self, "_parts", (twins, real))

    def __getattribute__(self, name: str) -> Any:
        twins, real = _parts(self)
        kind = type(real)
        if name in ("_real", "__class__"):
            return real if name == "_real" else kind
        twins.check_readable(real)
        if isinstance(real, type):
            found = class_member(self, real.__mro__, name)
        elif kind.__getattribute__ not in _ORDINARY_LOOKUPS:
            raise Refusal(f"it reads {name} of {describe(real)}, which a replay cannot follow")
        else:
            found = _instance_member(self, name)
        if found is _MISSING:
            fallback = _defined_in(kind.__mro__, "__getattr__")
            if isinstance(real, ModuleType) or not (fallback is _MISSING or is_library(fallback)):
                raise Refusal(
                    f"it uses {describe(real)} whose attributes are computed on demand; "
                    "for a data frame, pass its to_numpy()"
                )
            raise AttributeError(name)
        return found

    def __setattr__(self, name: str, value: Any) -> None:
        """Allowed if it changes nothing, as `model.train()` mostly does."""
        if getattr(self, name, _MISSING) is not value:
            raise Refusal(f"it sets {name} of {describe(_parts(self)[1])}", name == "training")

    def __bool__(self) -> bool:
        for name in ("__bool__", "__len__"):
            if hasattr(type(_parts(self)[1]), name):
                return bool(_special(name)(self))
        return True

    def __eq__(self, other: object) -> Any:
        if _defined_in(type(_parts(self)[1]).__mro__[:-1], "__eq__") is _MISSING:
            return self is other
        return _special("__eq__")(self, other)

    def __hash__(self) -> int:
        if _defined_in(type(_parts(self)[1]).__mro__[:-1], "__hash__") is not _MISSING:
            raise Refusal(f"it uses {describe(_parts(self)[1])} as a key")
        return object.__hash__(self)

    def __instancecheck__(self, instance: Any) -> bool:
        return issubclass(instance.__class__, _parts(self)[1])

    __call__, __len__, __iter__, __reversed__, __getitem__, __next__, __enter__, __exit__ = map(
        _special,
        [
            f"__{x}__"
            for x in ("call", "len", "iter", "reversed", "getitem", "next", "enter", "exit")
        ],
    )
    __contains__, __repr__, __str__, __format__, __array__ = map(
        _special, [f"__{x}__" for x in ("contains", "repr", "str", "format", "array")]
    )


def _instance_member(proxy: Proxy, name: str) -> Any:
    twins, real = _parts(proxy)
    kind, own = type(real), getattr(real, "__dict__", {})
    member = _defined_in(kind.__mro__, name)
    takes_over = isinstance(member, (property, MemberDescriptorType, GetSetDescriptorType))
    is_fixed = is_library(kind) and getattr(kind, "_fixed", False)
    if takes_over or hasattr(type(member), "__set__"):
        return class_member(proxy, kind.__mro__, name)
    if name in own:
        return twins.of(own[name], None if is_fixed else twins.guards.item(own, name), is_fixed)
    is_internal = name.startswith("_") and is_library(member)
    if hasattr(real, "__dict__") and not (is_fixed or is_internal):
        twins.guards.absent(own, name, name == "forward" and isinstance(real, Module))
    return class_member(proxy, kind.__mro__, name)


class SuperProxy:
    def __init__(self, cls: Any, proxy: Any) -> None:
        if type(proxy) is not Proxy:
            raise Refusal("it calls super() outside a method")
        self._parts = (getattr(cls, "_real", cls), proxy)

    def __getattribute__(self, name: str) -> Any:
        cls, proxy = _parts(self)
        classes = type(proxy._real).__mro__
        found = class_member(proxy, classes[classes.index(cls) + 1 :], name)
        if found is _MISSING:
            raise AttributeError(name)
        return found


class DictProxy(Mapping[Any, Any]):
    """`path` leads to the dict in a replay, or is None if it never changes."""

    def __init__(
        self, twins: Any, real: Any, path: str | None, twin_of: Callable[..., Any]
    ) -> None:
        self._twins, self._real, self._path, self._twin_of = twins, real, path, twin_of

    __class__ = property(lambda self: type(self._real))

    def __getitem__(self, key: Any) -> Any:
        guards, key = self._twins.guards, self._twins.real_key(key)
        self._twins.check_readable(self._real)
        name = guards.name(key, "k")
        if self._path and (key not in self._real or isinstance(self._real, defaultdict)):
            # A guard that read a missing key of a defaultdict would add it.
            guards.require(f"({name} in {self._path}) is {key in self._real}")
        if key not in self._real:
            raise KeyError(key)
        return self._twin_of(self._real[key], self._path and f"{self._path}[{name}]")

    def __iter__(self) -> Iterator[Any]:
        guards, keys = self._twins.guards, list(self._real)
        if self._path and all(type(key) is str for key in keys):
            guards.require(f"[*{self._path}] == {guards.name(keys)}")
        elif self._path:
            guards.require(f"[*map(id, {self._path})] == {guards.name([*map(id, keys)])}")
            guards.name(keys)  # Keeps the keys, and so their ids.
        return iter([self._twins.of(key) for key in keys])

    def values(self) -> Any:
        items = list(self._real.values())
        if not self._path or not all(isinstance(x, Module) and is_library(type(x)) for x in items):
            return [self[key] for key in self]
        # One guard for all of a container's layers, which compare by identity.
        guards = self._twins.guards
        guards.require(f"[*{self._path}.values()] == {guards.name(items)}")
        return [self._twins.of(item) for item in items]

    def __repr__(self) -> NoReturn:
        raise Refusal("it turns a dict into text")

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name == "array":
            raise AttributeError(name)
        raise Refusal(f"it calls {name}() on a dict that outlives the call")

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise Refusal("it changes a dict that outlives the call")
