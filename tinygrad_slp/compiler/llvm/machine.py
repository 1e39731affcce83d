"""Turning LLVM's text into machine code, and loading that into the process."""

import ctypes
import functools
from collections.abc import Callable

from llvmlite import binding

ENTRY = "run"


def _target_machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=2, jit=True
    )


_shared_machine = functools.cache(_target_machine)


def object_code(source: str) -> bytes:
    """Compile a module that is already in vector form, and so needs few passes."""
    machine = _shared_machine()
    with binding.create_context() as context, binding.parse_assembly(source, context) as module:
        builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
        manager = binding.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_instruction_combine_pass()
        manager.run(module, builder)
        return bytes(machine.emit_object(module))


def load(code: bytes) -> Callable[[int], bool]:
    """The code's entry point. Its memory is freed with the function that is returned."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    function = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)(engine.get_function_address(ENTRY))
    function.engine = engine  # type: ignore[attr-defined]
    return function
