"""The ops whose registry entries list `functional`: activations, losses and `linear`."""

from .._functional import *  # noqa: F403
from .._functional import __all__ as __all__
