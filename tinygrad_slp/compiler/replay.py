"""Writing the Python function that checks a recording's guards and runs its program."""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..checks import overwrites
from ..engine.op import quietly
from ..engine.tensor import Tensor
from .capture.effects import Effects, Later
from .capture.guards import Guards
from .capture.trace import Trace
from .program import passes
from .program.fusion import Loop, fuse
from .program.instructions import Instruction, View

MISS = object()  # The guards do not hold, or a check on values failed. Nothing has changed.

_HELPERS: dict[str, Any] = {
    "MISS": MISS,
    "last_write": overwrites.last_write,
    "np": np,
    "owner": overwrites.owner,
    "quietly": quietly,
    "tick": overwrites.tick,
    "wrap": Tensor.holding,
    "overwrites": overwrites,
}
# np.dot has the least overhead, but first fills its output with zeros.
_LARGEST_DOT = 2**14


class Replay(NamedTuple):
    run: Callable[[tuple[Any, ...], dict[str, Any]], Any]
    report: str


class _Writer:
    def __init__(self, guards: Guards) -> None:
        self.guards = guards
        self._arrays: dict[View, Any] = {}

    def array(self, view: View) -> str:
        if view not in self._arrays:
            self._arrays[view] = view.array()
        return self.guards.name(self._arrays[view], "b")

    def function(self, function: Any) -> str:
        name = getattr(function, "__name__", "")
        if getattr(np, name, None) is function:
            self.guards.namespace[name] = function
            return name
        return self.guards.name(function, "f")

    def numpy_call(self, step: Instruction) -> str:
        inputs = [self.array(view) for view in step.inputs]
        function, listed = self.function(step.function), ", ".join(inputs)
        if step.out is None:
            return (
                f"if not {listed if step.function is bool else f'{function}({listed})'}: return 1"
            )
        out = self.array(step.out)
        if step.function is np.copyto:
            return f"{out}[...] = {listed}"
        if step.kind == "map" and step.function is not np.where:
            by_name = step.function in (np.maximum, np.minimum)
            return f"{function}({listed}, {'out=' * by_name}{out})"
        if step.kind == "reduce":
            keepdims = len(step.out.shape) == len(step.inputs[0].shape)
            return f"{function}.reduce({listed}, {step.axes}, None, {out}, {keepdims})"
        if step.kind == "dot" and step.out.size > _LARGEST_DOT:
            return f"{self.function(np.matmul)}({listed}, {out})"
        if step.kind == "dot":
            return f"{inputs[0]}.dot({inputs[1]}, {out})"
        if step.kind == "take":
            return f"{out}[...] = {inputs[0]}.take({inputs[1]}, 0)"
        if step.kind == "update":
            return f"{function}({listed})"
        return f"{out}[...] = {function}({listed})"

    def program(self, stages: Sequence[Loop | Instruction], kernels: Any) -> list[str]:
        """The body of a function that returns 1 if the replay fails."""
        lines: list[str] = []
        runs = [list(run) for _, run in itertools.groupby(stages, lambda x: isinstance(x, Loop))]
        fused = [run for run in runs if isinstance(run[0], Loop)]
        if fused:
            self.guards.namespace["kernel"], tables = kernels.build(fused)
            self.guards.name(tables)
        number = 0
        for run in runs:
            if isinstance(run[0], Loop):
                lines += [f"# {loop}" for loop in run]
                lines.append(
                    f"if kernel({self.guards.name(tables[number].address, 't')}): return 1"
                )
                number += 1
            else:
                lines += [self.numpy_call(step) for step in run]  # type: ignore[arg-type]
        return lines


def _function(name: str, parameters: str, lines: list[str]) -> str:
    return "\n    ".join([f"def {name}({parameters}):", *lines]) + "\n"


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _guard_lines(guards: Guards) -> list[str]:
    always, after_edits = (
        [f"if not ({condition}): return MISS" for condition in conditions]
        for conditions in (guards.conditions, guards.after_edits)
    )
    checked_at = guards.name([None])
    always.append(f"if (edit := overwrites.latest_edit) is not {checked_at}[0]:")
    always += _indented([*after_edits, f"{checked_at}[0] = edit"])
    return ["try:", *_indented(always), "except Exception:", "    return MISS"]


def _recording(guards: Guards, source: str, report: str) -> Replay:
    namespace = _HELPERS | {
        name: value.made() if type(value) is Later else value
        for name, value in guards.namespace.items()
    }
    exec(compile(source, "<replay>", "exec"), namespace)
    return Replay(namespace["replay"], report)


def plain_recording(trace: Trace, function: Any) -> Replay:
    """While the guards that led to a refusal hold, there is no need to try again."""
    guards = trace.guards
    lines = [*_guard_lines(guards), f"return {guards.name(function)}(*args, **kwargs)"]
    guards.namespace = {k: v for k, v in guards.namespace.items() if type(v) is not Later}
    return _recording(guards, _function("replay", "args, kwargs", lines), "")


def recording(trace: Trace, kernels: Any) -> Replay:
    """`kernels` is the module that compiles loops, or None to use NumPy alone."""
    effects, guards = Effects(trace), trace.guards
    program = passes.drop_unused(passes.fold_constants(trace.program, effects.kept), effects.kept)
    program, backups = passes.with_backups(program)
    stages = fuse(program, effects.kept, kernels.supports) if kernels else list(program)
    passes.allocate(stages, effects.kept)

    writer = _Writer(guards)
    body = writer.program(stages, kernels)
    undo = [f"{writer.array(view)}[...] = {writer.array(old)}" for view, old in backups.items()]
    draws = [step.generator for step in passes.before_last_failure(program) if step.generator]
    before = list(effects.before)
    for number, generator in enumerate(dict.fromkeys(draws)):
        before.append(f"s{number} = {guards.name(generator.bit_generator)}.state")
        undo.append(f"{guards.name(generator.bit_generator)}.state = s{number}")

    calls = [stage for stage in stages if isinstance(stage, Instruction)]
    if calls:  # An index that is out of range is for the plain call to report.
        body = ["try:", *_indented(body), "except (IndexError, ValueError):", "    return 1"]
    failed = "quietly().run(compute)" if calls else "compute()"
    work = [
        *before,
        f"if {failed}:",
        *_indented([*undo, "return MISS"]),
        *effects.after,
        f"return {effects.result}",
    ]
    # The buffers are shared, so two threads take turns.
    lines = [*_guard_lines(guards), f"with {guards.name(threading.RLock())}:", *_indented(work)]
    source = _function("compute", "", [*body, "return 0"]) + "\n"
    source += _function("replay", "args, kwargs", lines)
    shapes = ", ".join(f"{x.real.dtype} {x.real.shape}" for x in trace.twins.inputs) or "no inputs"
    summary = (
        f"compiled for {shapes}: {len(program)} array operations as {len(stages) - len(calls)} "
        f"machine-code loops and {len(calls)} NumPy calls, behind {len(guards)} guards"
    )
    return _recording(guards, source, f"{summary}\n\n{source}")
