"""A convolution in NumPy."""

import numpy as np


def convolved(x, weight, stride, padding, dilation, groups):
    """One tap at a time."""
    x = np.pad(x, [(0, 0), (0, 0), *np.reshape(padding, (-1, 2))])
    spans = (np.array(weight.shape[2:]) - 1) * dilation + 1
    counts = (np.array(x.shape[2:]) - spans) // stride + 1
    x = x.reshape(len(x), groups, -1, *x.shape[2:])
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    total = 0
    for tap in np.ndindex(weight.shape[2:]):
        starts = np.multiply(tap, dilation)
        read = map(slice, starts, starts + (counts - 1) * stride + 1, stride)
        total += np.einsum("ngc...,goc->ngo...", x[(..., *read)], filters[(..., *tap)])
    return total.reshape(len(x), -1, *counts)
