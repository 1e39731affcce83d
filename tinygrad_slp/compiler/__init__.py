"""`@tg.compile`: record a step's array operations once, then replay them.

step           the decorator, and the function that it returns
repeat         `step.repeat`, with `stacking` for its results
replay_cache   keeps a function's replays, and runs the plain call when none fits
schedule       decides when a recording is worth making
notices        tells the user why a step runs plainly
capture/       runs the step on stand-ins, which gives its program, guards and effects
program/       tidies the program, gives its values memory, and estimates its cost
llvm/          turns the program's loops into machine code
runner         runs the program, as NumPy calls and machine code
replay         checks the guards, calls the runner, and hands over the results
"""

from .notices import CompileWarning
from .step import Compiled, compile

__all__ = ["CompileWarning", "Compiled", "compile"]
