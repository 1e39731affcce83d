"""Writing a gradient out as formulas, from the ops' own rules."""
