"""Which Python code may be recorded: that which can only read, compute, loop and call.

What it reads and calls is then checked as it runs, by `twins`.
"""

import dis
import functools
from itertools import pairwise
from types import CodeType

from ..program.instructions import Refusal

# Python 3.11 to 3.13. An opcode that is not here, such as a later version's, makes the step plain.
_ALLOWED = frozenset(
    """
    NOP RESUME CACHE EXTENDED_ARG POP_TOP PUSH_NULL COPY SWAP RETURN_VALUE RETURN_CONST
    LOAD_CONST LOAD_FAST LOAD_FAST_CHECK LOAD_FAST_AND_CLEAR LOAD_FAST_LOAD_FAST DELETE_FAST
    STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST
    LOAD_GLOBAL LOAD_DEREF LOAD_CLOSURE STORE_DEREF MAKE_CELL COPY_FREE_VARS
    LOAD_ATTR LOAD_METHOD LOAD_SUPER_ATTR STORE_ATTR
    BINARY_OP BINARY_SUBSCR BINARY_SLICE STORE_SUBSCR STORE_SLICE BUILD_SLICE
    UNARY_NEGATIVE UNARY_POSITIVE UNARY_INVERT UNARY_NOT TO_BOOL COMPARE_OP IS_OP CONTAINS_OP
    BUILD_TUPLE BUILD_LIST BUILD_MAP BUILD_CONST_KEY_MAP LIST_APPEND LIST_EXTEND LIST_TO_TUPLE
    MAP_ADD DICT_MERGE DICT_UPDATE UNPACK_SEQUENCE UNPACK_EX CALL_INTRINSIC_1
    BUILD_STRING FORMAT_VALUE FORMAT_SIMPLE FORMAT_WITH_SPEC CONVERT_VALUE
    GET_ITER FOR_ITER END_FOR RETURN_GENERATOR YIELD_VALUE
    JUMP_FORWARD JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT JUMP_IF_FALSE_OR_POP JUMP_IF_TRUE_OR_POP
    PRECALL KW_NAMES CALL CALL_KW CALL_FUNCTION_EX MAKE_FUNCTION SET_FUNCTION_ATTRIBUTE
    BEFORE_WITH WITH_EXCEPT_START PUSH_EXC_INFO POP_EXCEPT RERAISE
    LOAD_ASSERTION_ERROR RAISE_VARARGS
    """.split()  # noqa: SIM905
) | {
    f"POP_JUMP{direction}_IF_{test}"
    for direction in ("", "_FORWARD", "_BACKWARD")
    for test in ("TRUE", "FALSE", "NONE", "NOT_NONE")
}


def _objection(code: CodeType, this: dis.Instruction, following: dis.Instruction) -> str | None:
    opname, name = this.opname, this.argval
    if opname == "STORE_GLOBAL" or (opname == "STORE_DEREF" and name in code.co_freevars):
        return f"it assigns to the outer variable {name}"
    if opname in ("LOAD_ATTR", "LOAD_METHOD") and name.startswith("__"):
        return f"it reads {name}"
    if opname == "PUSH_EXC_INFO" and following.opname != "WITH_EXCEPT_START":
        return "it has a try statement"
    if opname not in _ALLOWED:
        return f"it uses the Python operation {opname}"
    return None


@functools.lru_cache(maxsize=1024)
def check(code: CodeType) -> bool:
    """Raise a Refusal unless the code is allowed. Returns whether it compares objects by `is`."""
    instructions = list(dis.get_instructions(code))
    line, compares = code.co_firstlineno, False
    for this, following in pairwise([*instructions, instructions[0]]):
        line = (this.positions and this.positions.lineno) or line
        if reason := _objection(code, this, following):
            refusal = Refusal(reason)
            refusal.place = (code.co_filename, line)
            raise refusal
        compares |= following.opname in ("IS_OP", "CONTAINS_OP") and this.opname != "LOAD_CONST"
    inner = [check(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return compares or any(inner)
