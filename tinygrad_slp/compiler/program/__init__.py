"""A captured step as a list of instructions, and the passes that improve it.

instructions   buffers, views of them, and the kinds of instruction
passes         fold constants, drop unused work, back up state, and reuse memory
fusion         groups instructions into loops
numpy_calls    an instruction as a call of NumPy's
costs          what each stage costs to reach and to run
"""
