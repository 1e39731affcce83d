"""Turning a program's loops into machine code."""
