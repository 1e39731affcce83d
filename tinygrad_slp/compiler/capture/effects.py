"""What a replay does around its arithmetic: filling inputs, and handing over the results."""

from collections import Counter
from typing import Any

import numpy as np

from ...checks import overwrites
from ...engine.graph import Node, history
from ...engine.op import Op
from ...engine.tensor import Tensor
from ..program.instructions import Buffer, Refusal, View
from .guards import is_plain
from .proxies import describe
from .trace import Trace
from .traced_array import TracedArray
from .twins import TensorRecord, TensorTwin

_COMPILED = Op("a compiled step", np.positive, lambda g, out, x: g)


class Later:
    """A name for an object that is made once the temporaries have their memory."""

    def __init__(self, view: View, as_gradient: bool = False) -> None:
        self.view, self.as_gradient = view, as_gradient

    def made(self) -> Any:
        if not self.as_gradient:
            return self.view.array()
        gradient = Tensor.holding(self.view.array())
        gradient.is_borrowed = True
        return gradient


class Effects:
    """Lines of Python to run `before` and `after` the program, and the buffers that they need."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.guards = trace, trace.guards
        self.before: list[str] = []
        self.after: list[str] = []
        self.kept: set[Buffer] = set()
        self._made: dict[int, str] = {}
        self._copies: dict[Buffer, str] = {}
        steps = reversed(list(enumerate(trace.program)))
        self._written = {step.out.buffer: first for first, step in steps if step.out}
        grads = [record.fields.get("stored_grad") for record in trace.twins.tensors]
        self._gradients_in = Counter(getattr(x.array, "buffer", 0) for x in grads if x is not None)
        self.result = self._value(trace.result)
        for record in trace.twins.tensors:
            self._update_tensor(record)
        self._fill_inputs()
        self._note_writes()
        self._guard_sharing()
        self.after += [f"{self.guards.name(call)}()" for call in trace.final_calls]

    def _value(self, value: Any) -> str:
        """An expression for what the step returned."""
        if is_plain(value):
            return self.guards.name(value)
        if isinstance(value, TensorTwin):
            return value._record.name
        if isinstance(value, (Tensor, TracedArray)):
            return self._own_copy(value)
        if type(value) is dict and is_plain(tuple(value)):
            pairs = [f"{self._value(key)}: {self._value(item)}" for key, item in value.items()]
            return f"{{{', '.join(pairs)}}}"
        if type(value) is list or isinstance(value, tuple):
            items = "".join(f"{self._value(item)}, " for item in value)
            if type(value) in (list, tuple):
                return f"[{items}]" if type(value) is list else f"({items})"
            return f"tuple.__new__({self.guards.name(type(value))}, ({items}))"
        raise Refusal(f"it returns {describe(value)}; return tensors, numbers and their containers")

    def _place(self, value: Any) -> View:
        array = self.trace.new_array(getattr(value, "array", value))
        if array.buffer.role != "temporary":
            raise Refusal("it hands out a view of a tensor from outside the call; use clone()")
        self.kept.add(array.buffer)
        return array.place  # type: ignore[no-any-return]

    def _assigned(self, expression: str) -> str:
        name = f"r{len(self.after)}"
        self.after.append(f"{name} = {expression}")
        return name

    def _copy_of(self, view: View) -> str:
        """The next call reuses the buffers, so what leaves is a copy. Views stay views of it."""
        name, buffer = self.guards.name, view.buffer
        everything = buffer.whole()
        if buffer not in self._copies:
            self._copies[buffer] = self._assigned(f"{name(Later(everything), 'b')}.copy('K')")
        if view == everything:
            return self._copies[buffer]
        layout = f"{view.shape}, {name(view.dtype)}, {self._copies[buffer]}.ravel('K')"
        return f"np.ndarray({layout}, {view.offset}, {view.strides})"

    def _own_copy(self, value: Any) -> str:
        if id(value) not in self._made:
            copy = self._copy_of(self._place(value))
            if isinstance(value, TracedArray):
                copy += "[()]" * value.is_scalar
            elif value.requires_grad:
                copy = f"wrap({copy}, {self.guards.name(_spent_node(value))}, True)"
            else:
                copy = f"wrap({copy})"
            self._made[id(value)] = self._assigned(copy)
        return self._made[id(value)]

    def _update_tensor(self, record: TensorRecord) -> None:
        twin, name = record.twin, record.name
        if not twin.is_leaf:
            raise Refusal("it writes a tracked value into a tensor from outside the call")
        if twin.is_tracked != record.real.is_tracked:
            self.after.append(f"{name}.requires_grad = {twin.is_tracked}")
        for field, value in record.fields.items():
            if field in record.first_read and value is record.first_read[field]:
                continue
            is_gradient = field == "stored_grad" and value is not None
            source = self._gradient(record, value) if is_gradient else self.guards.name(value)
            self.after.append(f"{name}.{field} = {source}")

    def _gradient(self, record: TensorRecord, grad: Tensor) -> str:
        if grad.requires_grad:
            raise Refusal("it leaves a tracked .grad behind; use autograd.grad, or clear it")
        view = self._place(grad)
        if view.buffer in self._written and self._can_lend(record, view.buffer):
            name = self.guards.name(Later(view, as_gradient=True), "g")
        else:
            name = self._own_copy(grad)
        self.after.append(f"{name}.used_by = {self.guards.name(grad.used_by)}")
        return name

    def _can_lend(self, record: TensorRecord, buffer: Buffer) -> bool:
        """A lent gradient is copied only if someone asks for `.grad`, and the next replay
        overwrites it. If that one fails, the plain call must not need the old values."""
        if record.is_input or buffer in self._copies or self._gradients_in[buffer] > 1:
            return False
        if "stored_grad" in record.first_read:
            return record.first_read["stored_grad"] is None
        between = self.trace.program[self._written[buffer] : record.first_set["stored_grad"]]
        return not any(step.can_fail for step in between)

    def _fill_inputs(self) -> None:
        for path, rate in self.trace.rates.items():
            self.before.append(
                f"{self.guards.name(memoryview(rate.value.reshape(1)), 'b')}[0] = {path}"
            )
        for name, recorded, real in self.trace.twins.inputs:
            buffer = self.guards.name(recorded.value, "b")
            self.before.append(f"{buffer}[...] = {name}")
            if recorded.buffer in self._written:
                self.guards.require(f"{name}.flags.c_contiguous and {name}.flags.writeable")
                if not (real.flags.c_contiguous and real.flags.writeable):
                    raise Refusal("it writes into an argument that is not contiguous", True)
                self.after += [f"{name}[...] = {buffer}", f"overwrites.note_write({name})"]

    def _note_writes(self) -> None:
        """A graph that was built before this call must notice what the call overwrote."""
        by_cause: dict[str, list[int]] = {}
        for key, root in self.trace.state.items():
            if root.buffer in self._written and (
                cause := overwrites.written_since(root, self.trace.began)
            ):
                by_cause.setdefault(cause, []).append(key)
        for cause, keys in by_cause.items():
            targets = "".join(f"last_write[{self.guards.name(key, 'k')}] = " for key in keys)
            self.after.append(f"{targets}overwrites.latest = (tick(), {self.guards.name(cause)})")

    def _guard_sharing(self) -> None:
        """Inputs are copied in one by one, which is right only if sharing would not have shown."""
        guards, twins, state = self.guards, self.trace.twins, self.trace.state
        inputs = [record for record in twins.tensors if record.is_input]
        changes = [x for x in inputs if x.fields or x.twin.is_tracked or x.real.is_tracked]
        if changes or twins.compares_identity:
            known = {id(record.real) for record in twins.tensors if not record.is_input}
            self._distinct([f"id({record.name})" for record in inputs], known)
        owners = {entry.recorded.buffer: f"id(owner({entry.name}))" for entry in twins.inputs}
        written = [owners[buffer] for buffer in owners if buffer in self._written]
        if written:
            self._distinct(written, set(state))
            for other in owners.values():
                if other not in written:
                    guards.require(f"{other} not in ({', '.join(written)},)")
        changed: set[int] = set()
        late: set[Buffer] = set()
        for step in self.trace.program:
            if changed:
                late.update(view.buffer for view in step.inputs if view.buffer in owners)
            if step.out and step.out.buffer.role == "state":
                changed.add(id(step.out.buffer.memory))
        for buffer in [buffer for buffer in owners if buffer in late]:
            guards.require(f"{owners[buffer]} not in {guards.name(changed)}")

    def _distinct(self, ids: list[str], known: set[int]) -> None:
        if ids:
            self.guards.require(
                f"len({{{', '.join(ids)}}} - {self.guards.name(known)}) == {len(ids)}"
            )


def is_spent(result: Tensor) -> bool:
    """Whether backward() has used up a tracked tensor's graph."""
    for node in history([result.graph_node()]):
        if node.op and node.saved is None:
            slots = [slot for position in node.tracked for slot in node.op.reads[position]]
            if any(slot == 0 or isinstance(node.inputs[slot - 1], Node) for slot in slots):
                return True
    return False


def _spent_node(result: Tensor) -> Node:
    """A tracked result has no graph here, which is right only if backward() has used that up."""
    if is_spent(result):
        return Node(result, _COMPILED, [Node(result, None, (), (), None, {})], [0], None, {})
    raise Refusal(
        "it returns a tracked tensor whose graph may still be used; "
        "run it under no_grad, or return the tensor's detach()"
    )
