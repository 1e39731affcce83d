"""Explanations and pictures. matplotlib is imported only when something is drawn."""
