"""`@tg.compile`: record a step's array operations once, then replay them.

The stages, in order:

    bytecode    which Python code may be recorded at all
    twins       stand-ins for everything that the step reads, and a guard for each read
    recorder    runs the step on `recorded` arrays, which gives a `program`
    passes      tidies the program and gives its values memory
    fusion      groups instructions into loops, which `loops` and `lanes` turn into machine code
    replay      writes the Python function that checks the guards and runs the program
    step        keeps the recordings, and runs the plain call when none fits
"""

from .step import CompileWarning, compile

__all__ = ["CompileWarning", "compile"]
