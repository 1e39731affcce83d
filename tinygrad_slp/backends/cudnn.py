"""Switches that seeding snippets set. They cannot change a result here."""

__all__ = ["benchmark", "deterministic", "enabled"]

enabled = benchmark = False
deterministic = True
