"""The rows that need a new process for each sample.

This file imports nothing, so that `importing` starts without NumPy.
"""
