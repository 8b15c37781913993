"""The adapters that make compiled ops those of PyTorch or of JAX.

`gradsmith build` copies this folder into the packages that it writes, so it imports nothing from
the rest of gradsmith, and nothing but the standard library and the one framework.
"""
