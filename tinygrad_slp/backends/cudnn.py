"""Switches that seeding snippets set. They cannot change a result here."""

enabled = benchmark = False
deterministic = True
