"""What a tensor holds: an array, a place in the graph, and a gradient."""

import weakref
from typing import TYPE_CHECKING, Any, Self

from ...ops.elementwise import cast
from ...ops.op import Op, Value
from .. import dtypes, mistakes
from ..graph import Node
from ..intake import Size
from ..unsupported import checked_methods, unknown_name
from ..writes import note_edit


@checked_methods
class State:
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_array",
        "_grad",
        "_node",
        "_requires_grad",
        "_stepped",
        "_view",
    )

    _array: Value
    _node: Node | None
    _requires_grad: bool
    _grad: Any
    _view: tuple[Any, Node | None] | None  # A view's base, and the base's node when last seen.
    _origins: tuple[weakref.ref[Any], ...] = ()  # What this is a copy of, to borrow its name.
    _stepped: tuple[object, bool] | None  # See mistakes.check_accumulation.
    _taken_at = 0  # When state_dict() made this tensor.
    _lent = False  # This gradient's memory belongs to a compiled step, which will reuse it.

    if TYPE_CHECKING:
        # Supplied by Tensor and by InPlace.
        def _apply(self, op: Op, *operands: Any, **options: Any) -> Self: ...
        def _wrap(self, array: Value) -> Self: ...
        def _as_input(self, data: Any) -> Self: ...
        def _catch_up(self) -> None: ...
    else:

        def __getattr__(self, name: str) -> Any:
            unknown_name("Tensor", name)

    def _current_node(self) -> Node:
        if self._view:
            self._catch_up()
        if self._node is None:
            self._node = Node(self._array, None, (), (), None, {"origins": self._origins})
            self._node.holder = weakref.ref(self)
        return self._node

    def _cast(self, dtype: dtypes.DType) -> Self:
        if self._array.dtype == dtype:
            return self
        result = self._apply(cast, self, dtype=dtype)
        if result._node is None:
            result._origins = (weakref.ref(self), *self._origins)
            if self._node and self._node.name:
                result._current_node().name = self._node.name
        return result

    @property
    def shape(self) -> Size:
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        return self._array.ndim  # type: ignore[no-any-return]

    @property
    def nbytes(self) -> int:
        return self._array.nbytes  # type: ignore[no-any-return]

    @property
    def dtype(self) -> dtypes.DType:
        return self._array.dtype  # type: ignore[no-any-return]

    @property
    def requires_grad(self) -> bool:
        """Whether this tensor is tracked: ops on it are recorded, and gradients flow to it."""
        if self._view:
            self._catch_up()
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and self.dtype.kind != "f":
            raise RuntimeError(
                f"Only floats can have requires_grad, not {self.dtype}. Use .float() first."
            )
        if not wanted and not self.is_leaf:
            raise RuntimeError("requires_grad can be turned off only on a leaf. Use detach().")
        if wanted and self.is_leaf:
            self._view = None
        self._requires_grad = bool(wanted)
        note_edit()

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The graph node of the op that made this tensor, or None for a leaf."""
        return self._node if self.requires_grad and self._node and self._node.op else None

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def grad(self) -> Self | None:
        grad: Self | None = self._grad
        if grad is None:
            if self._node and self._node.op and not self._node.holder:
                mistakes.grad_of_non_leaf()
        elif grad._lent:
            self._grad = self._wrap(grad._array.copy())
            self._grad._stepped = grad._stepped
            grad = self._grad
        return grad

    @grad.setter
    def grad(self, value: Any) -> None:
        if value is not None:
            if not isinstance(value, State):
                value = self._wrap(self._as_input(value)._array.astype(self.dtype))
            if value.shape != self.shape:
                raise ValueError(
                    f"A gradient needs its tensor's shape {self.shape}, not {value.shape}."
                )
            value = value._cast(self.dtype)
        self._grad = value

    def _zero_grad(self) -> None:
        if self._grad is not None:
            self._grad = (self._grad.detach() if self._grad._requires_grad else self._grad).zero_()
            self._grad._stepped = None

    def detach(self) -> Self:
        """An untracked tensor on the same memory."""
        result = self._wrap(self._array)
        if self._taken_at:
            result._taken_at = self._taken_at
        return result

    def detach_(self) -> Self:
        self._node, self._view, self._requires_grad = None, None, False
        note_edit()
        return self

    @property
    def data(self) -> Self:
        """As `detach()`. Setting it moves this tensor to other memory and leaves the old alone."""
        return self._wrap(self._array)

    @data.setter
    def data(self, value: Any) -> None:
        array = self._as_input(value)._array
        if array is self._array:
            return
        if self._requires_grad and array.dtype.kind != "f":
            raise TypeError(f"A tracked tensor needs float data, not {array.dtype}. Use .float().")
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            grad = self._grad
            fits = grad is not None and grad.shape == array.shape
            self._grad = grad._cast(array.dtype) if fits else None
            if self._node and not self._node.op and array.shape == self.shape:
                self._node.dtype = array.dtype
            elif self._node:
                self._node.holder = None
                self._node = None
        self._array = array if isinstance(value, State) else array.copy()
        self._view = None
        note_edit()
