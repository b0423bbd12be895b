"""Statements about the whole model, most of them about pairs of inputs."""
