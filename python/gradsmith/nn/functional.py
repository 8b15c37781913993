"""The functions that layers are made of, such as activations, convolutions and losses."""

from .._functional import *  # noqa: F403
from .._functional import __all__ as __all__
from ._pytorch.hints import install_name_hints as _install_name_hints

_install_name_hints(globals())
