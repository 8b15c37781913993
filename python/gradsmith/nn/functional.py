"""The functions that layers are made of, such as activations, convolutions and losses."""

# There is no `__getattr__` with hints here, since Python would then look up the ops more slowly.
from .._functional import *  # noqa: F403
from .._functional import __all__ as __all__
