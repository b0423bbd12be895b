"""Reasons: the few columns that count most for an answer, and what is proved of them."""
