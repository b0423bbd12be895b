"""Matplotlib drawings: the panel that most results share, and the special pictures."""
