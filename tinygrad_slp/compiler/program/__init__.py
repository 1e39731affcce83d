"""A captured step as a list of instructions, and the passes that improve it."""
