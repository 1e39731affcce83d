"""Arrays before they are tensors: their dtypes, users' data, and random draws."""
