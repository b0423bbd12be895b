"""A few overlapping rules that together describe the rows with some label."""
