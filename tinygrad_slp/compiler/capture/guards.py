"""The conditions under which a recording is still right, as Python expressions."""

import enum
from types import FunctionType
from typing import Any

import numpy as np

from ...arrays.intake import Size
from ..program.instructions import Refusal

MOST_GUARDS = 20_000

_PLAIN = (int, float, str, bytes, range, np.number, np.bool_, np.dtype)
SINGLETONS = (type(None), bool, type(...))


def is_bare(cls: Any) -> bool:
    """Whether it is an enum or a named tuple to which the user has added no code."""
    if issubclass(cls, enum.Enum):
        own = [x for base in cls.__mro__ for x in vars(base).values() if base.__module__ != "enum"]
        written = [x for x in own if isinstance(x, (FunctionType, property, classmethod))]
        return all(getattr(x, "__module__", None) == "enum" for x in written)
    is_named_tuple = cls.__bases__ == (tuple,) and hasattr(cls, "_fields")
    return is_named_tuple and all(name in cls._fields or name[0] == "_" for name in vars(cls))


def is_plain(value: Any, depth: int = 0) -> bool:
    """Whether it is a value that cannot change, and that runs no code of the user's."""
    kind = type(value)
    if kind in (tuple, Size, frozenset, slice):
        parts = value if kind is not slice else (value.start, value.stop, value.step)
        return depth < 8 and all(is_plain(part, depth + 1) for part in parts)
    if isinstance(value, enum.Enum):
        return is_bare(kind) and is_plain(value.value, depth + 1)
    return kind in SINGLETONS or (
        isinstance(value, _PLAIN) and kind.__module__.partition(".")[0] in ("builtins", "numpy")
    )


def same(value: Any, recorded: Any) -> bool:
    """Stricter than ==, which takes 1 for 1.0 and True, and 0.0 for -0.0."""
    return type(value) is type(recorded) and is_plain(value) and repr(value) == repr(recorded)


class Guards:
    """Generated code names every object by a number, so no text of the user's can get into it."""

    def __init__(self) -> None:
        self.conditions: dict[str, None] = {}
        self.after_edits: dict[str, None] = {}  # These can fail only after `writes.note_edit`.
        self.namespace: dict[str, Any] = {"same": same}
        self._names: dict[int, str] = {}

    def name(self, value: Any, prefix: str = "c") -> str:
        if type(value) in SINGLETONS:
            return repr(value)
        if id(value) not in self._names:
            self._names[id(value)] = name = f"{prefix}{len(self._names)}"
            self.namespace[name] = value
        return self._names[id(value)]

    def __len__(self) -> int:
        return len(self.conditions) + len(self.after_edits)

    def require(self, condition: str, after_edits: bool = False) -> None:
        if len(self) == MOST_GUARDS:
            raise Refusal(f"it reads over {MOST_GUARDS:,} Python values")
        (self.after_edits if after_edits else self.conditions)[condition] = None

    def identical(self, path: str | None, value: Any) -> None:
        """A path of None stands for a place that cannot change."""
        if path:
            self.require(f"{path} is {self.name(value)}")

    def equal(self, path: str | None, value: Any) -> None:
        if type(value) in SINGLETONS:
            self.identical(path, value)
        elif path:
            self.require(f"({path} is {self.name(value)} or same({path}, {self.name(value)}))")

    def item(self, container: Any, key: Any) -> str:
        return f"{self.name(container)}[{self.name(key, 'k')}]"

    def attribute(self, holder: Any, name: str) -> str:
        return f"getattr({self.name(holder)}, {self.name(name, 'k')})"

    def absent(self, container: Any, key: Any, after_edits: bool = False) -> None:
        self.require(f"{self.name(key, 'k')} not in {self.name(container)}", after_edits)
