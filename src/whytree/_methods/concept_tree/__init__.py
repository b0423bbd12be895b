"""Concept Tree: a small tree of m-of-n tests that imitates a model."""
