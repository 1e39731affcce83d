"""What a tensor holds: an array, a place in the graph, and a gradient."""

import weakref
from typing import TYPE_CHECKING, Any, Self

from ..arrays import dtypes
from ..arrays.intake import Size
from ..checks import mistakes
from ..checks.overwrites import note_edit
from ..compat.unsupported import pytorch_methods, unknown_name
from ..engine.graph import Node
from ..engine.op import Op, Value
from ..ops.elementwise import cast


@pytorch_methods
class State:
    __slots__ = (
        "__dict__",
        "__weakref__",
        "array",
        "is_tracked",
        "node",
        "stored_grad",
        "used_by",
        "view_of",
    )

    array: Value
    node: Node | None
    is_tracked: bool
    stored_grad: Any
    view_of: tuple[Any, Node | None] | None  # A view's base, and the base's node when last seen.
    copied_from: tuple[weakref.ref[Any], ...] = ()  # What this is a copy of, to borrow its name.
    used_by: tuple[object, bool] | None  # See mistakes.check_accumulation.
    taken_at = 0  # When state_dict() made this tensor.
    is_borrowed = False  # This gradient's memory belongs to a compiled step, which will reuse it.

    if TYPE_CHECKING:
        # Supplied by Tensor and by InPlace.
        def apply_op(self, op: Op, *operands: Any, **options: Any) -> Self: ...
        def holding(self, array: Value) -> Self: ...
        def of(self, data: Any) -> Self: ...
        def _catch_up(self) -> None: ...
    else:

        def __getattr__(self, name: str) -> Any:
            unknown_name("Tensor", name)

    def graph_node(self) -> Node:
        if self.view_of:
            self._catch_up()
        if self.node is None:
            self.node = Node(self.array, None, (), (), None, {"origins": self.copied_from})
            self.node.tensor_ref = weakref.ref(self)
        return self.node

    def cast(self, dtype: dtypes.DType) -> Self:
        if self.array.dtype == dtype:
            return self
        result = self.apply_op(cast, self, dtype=dtype)
        if result.node is None:
            result.copied_from = (weakref.ref(self), *self.copied_from)
            if self.node and self.node.name:
                result.graph_node().name = self.node.name
        return result

    @property
    def shape(self) -> Size:
        return Size(self.array.shape)

    @property
    def ndim(self) -> int:
        return self.array.ndim  # type: ignore[no-any-return]

    @property
    def nbytes(self) -> int:
        return self.array.nbytes  # type: ignore[no-any-return]

    @property
    def dtype(self) -> dtypes.DType:
        return self.array.dtype  # type: ignore[no-any-return]

    @property
    def requires_grad(self) -> bool:
        """Whether this tensor is tracked: ops on it are recorded, and gradients flow to it."""
        if self.view_of:
            self._catch_up()
        return self.is_tracked

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and self.dtype.kind != "f":
            raise RuntimeError(
                f"Only floats can have requires_grad, not {self.dtype}. Use .float() first."
            )
        if not wanted and not self.is_leaf:
            raise RuntimeError("requires_grad can be turned off only on a leaf. Use detach().")
        if wanted and self.is_leaf:
            self.view_of = None
        self.is_tracked = bool(wanted)
        note_edit()

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The graph node of the op that made this tensor, or None for a leaf."""
        return self.node if self.requires_grad and self.node and self.node.op else None

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def grad(self) -> Self | None:
        grad: Self | None = self.stored_grad
        if grad is None:
            if self.node and self.node.op and not self.node.tensor_ref:
                mistakes.grad_of_non_leaf()
        elif grad.is_borrowed:
            self.stored_grad = self.holding(grad.array.copy())
            self.stored_grad.used_by = grad.used_by
            grad = self.stored_grad
        return grad

    @grad.setter
    def grad(self, value: Any) -> None:
        if value is not None:
            if not isinstance(value, State):
                value = self.holding(self.of(value).array.astype(self.dtype))
            if value.shape != self.shape:
                raise ValueError(
                    f"A gradient needs its tensor's shape {self.shape}, not {value.shape}."
                )
            value = value.cast(self.dtype)
        self.stored_grad = value

    def clear_grad(self) -> None:
        if self.stored_grad is not None:
            self.stored_grad = (
                self.stored_grad.detach() if self.stored_grad.is_tracked else self.stored_grad
            ).zero_()
            self.stored_grad.used_by = None

    def detach(self) -> Self:
        """An untracked tensor on the same memory."""
        result = self.holding(self.array)
        if self.taken_at:
            result.taken_at = self.taken_at
        return result

    def detach_(self) -> Self:
        self.node, self.view_of, self.is_tracked = None, None, False
        note_edit()
        return self

    @property
    def data(self) -> Self:
        """As `detach()`. Setting it moves this tensor to other memory and leaves the old alone."""
        return self.holding(self.array)

    @data.setter
    def data(self, value: Any) -> None:
        array = self.of(value).array
        if array is self.array:
            return
        if self.is_tracked and array.dtype.kind != "f":
            raise TypeError(f"A tracked tensor needs float data, not {array.dtype}. Use .float().")
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            grad = self.stored_grad
            fits = grad is not None and grad.shape == array.shape
            self.stored_grad = grad.cast(array.dtype) if fits else None
            if self.node and not self.node.op and array.shape == self.shape:
                self.node.dtype = array.dtype
            elif self.node:
                self.node.tensor_ref = None
                self.node = None
        self.array = array if isinstance(value, State) else array.copy()
        self.view_of = None
        note_edit()
