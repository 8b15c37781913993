"""Fuzzes the readers of registries, checkpoints, programs and Paddle's files."""
