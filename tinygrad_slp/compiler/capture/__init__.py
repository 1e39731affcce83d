"""Running a step on stand-ins, to learn its array operations, guards and effects."""
