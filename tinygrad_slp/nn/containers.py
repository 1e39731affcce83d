"""Modules that hold others in order or by name."""

import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from ..compat.unsupported import pytorch_methods
from .module import Module
from .parameter import Parameter


@pytorch_methods
class ModuleList(Module):
    """A list whose modules `parameters()` can find."""

    def __init__(self, modules: Iterable[Any] | None = None) -> None:
        self.extend(modules or ())

    @property
    def _items(self) -> dict[str, Any]:
        return self._modules

    def _put(self, name: str, item: Any) -> None:
        self.add_module(name, item)

    def _holding(self, items: dict[str, Any]) -> Any:
        return ModuleList(items.values())

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items.values())

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._items.values())

    def _name_at(self, index: int) -> str:
        # Members are usually named by position, which saves listing them for each lookup.
        index, size = operator.index(index), len(self._items)
        if not -size <= index < size:
            raise IndexError(f"Index {index} is out of range for {size} members.")
        return str(index % size) if self._numbered else list(self._items)[index]

    _numbered = True

    def _register_member(self, kind: dict[str, Any] | None, name: str) -> None:
        items = self._items
        if (name in items) != (kind is items) and (kind is not items or name != str(len(items))):
            self._numbered = False
        super()._register_member(kind, name)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._holding(dict(list(self._items.items())[index]))
        return self._items[self._name_at(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._put(self._name_at(index), item)

    def append(self, item: Any) -> Self:
        number = len(self)
        while str(number) in self._items:
            number += 1
        self._put(str(number), item)
        return self

    def extend(self, items: Iterable[Any]) -> Self:
        for item in list(items):
            self.append(item)
        return self

    __iadd__ = extend


@pytorch_methods
class Sequential(ModuleList):
    """Runs its modules one after another. It also takes one dict of named modules."""

    def __init__(self, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def _holding(self, items: dict[str, Any]) -> Any:
        return Sequential(items)

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            input = module(input)
        return input


@pytorch_methods
class ParameterList(ModuleList):
    """A list whose parameters `parameters()` can find."""

    @property
    def _items(self) -> dict[str, Any]:
        return self._parameters

    def _put(self, name: str, item: Any) -> None:
        self.register_parameter(name, item if isinstance(item, Parameter) else Parameter(item))

    def _holding(self, items: dict[str, Any]) -> Any:
        return ParameterList(items.values())


@pytorch_methods
class ModuleDict(Module):
    """A dict whose modules `parameters()` can find."""

    def __init__(self, modules: Any = None) -> None:
        for name, module in dict(modules or {}).items():
            self.add_module(name, module)

    def __getitem__(self, name: str) -> Any:
        return self._modules[name]

    def __setitem__(self, name: str, module: Module) -> None:
        self.add_module(name, module)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def keys(self) -> KeysView[str]:
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        return self._modules.items()
