"""The functions that layers are made of, such as activations, convolutions and losses."""

# This module has no `__getattr__` with hints, because Python would then look up its ops more slowly.
from .._functional import *  # noqa: F403
from .._functional import __all__ as __all__
