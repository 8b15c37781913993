"""Static mode, in which you first build a graph of ops, called a program, and then run it.

It is there for scripts in Paddle's static-graph style, and PyTorch has nothing like it. To save an
eager model, use `jit.save`, whose inputs this module's `InputSpec` describes.
"""

# Importing these lets optimizers minimize in static mode, and gives variables their type.
from . import _training, _variable_type  # noqa: F401
from ._building import default_main_program, default_startup_program, program_guard
from ._declarations import create_global_var, create_parameter, data, gradients
from ._executor import Executor
from ._program import Program
from ._saving import load, load_program_state, save, set_program_state
from ._scope import Scope, global_scope, scope_guard
from ._spec import InputSpec

__all__ = [
    "Executor",
    "InputSpec",
    "Program",
    "Scope",
    "create_global_var",
    "create_parameter",
    "data",
    "default_main_program",
    "default_startup_program",
    "global_scope",
    "gradients",
    "load",
    "load_program_state",
    "program_guard",
    "save",
    "scope_guard",
    "set_program_state",
]
