"""An eager autograd library whose ops are written once, in a registry."""

import sys as _sys
from math import e, inf, nan, pi

from . import (
    _C,
    _composite_errors,  # noqa: F401
    _moved_names,  # noqa: F401
    _op_spellings,  # noqa: F401
    _top,
    amp,
    autograd,
    cuda,
    device,
    distributed,
    geometric,
    io,
    jit,
    linalg,
    metric,
    nn,
    optimizer,
    profiler,
    regularizer,
    static,
    utils,
)
from ._C import Tensor, __version__
from ._dlpack import from_dlpack, to_dlpack
from ._dtype import (
    bfloat16,
    bool,
    dtype,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from ._explain import explain_op
from ._extension import load_ops
from ._files import load, save
from ._place import CPUPlace, CUDAPlace
from ._queries import (
    broadcast_shape,
    finfo,
    iinfo,
    is_empty,
    is_floating_point,
    is_integer,
    numel,
    rank,
    shape,
    tolist,
)
from ._random.state import get_rng_state, set_rng_state
from ._registry import OpInfo, op_info, op_names
from ._settings import (
    get_available_cpu_isas,
    get_cpu_isa,
    get_default_dtype,
    get_num_threads,
    seed,
    set_default_dtype,
    set_num_threads,
)
from ._tensors import as_tensor, from_numpy, is_tensor, tensor, to_tensor
from .autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from .device import get_device, is_compiled_with_cuda, set_device
from .distributed._data_parallel import DataParallel
from .nn._param_attr import ParamAttr, create_parameter
from .nn._summary import summary
from .static._building import disable_static, enable_static, in_dynamic_mode

if _clashes := [name for name in _top.__all__ if name in globals()]:
    raise ImportError(f"the registry's names {_clashes} already have a meaning in gradsmith")

from ._top import *  # noqa: F403

# Error messages name the first line of the call stack that lies outside this folder.
_C._install_interpreter_hooks(f"{__path__[0]}/")  # noqa: F405

newaxis = None

# PyTorch's names. There is no `__getattr__` with hints for its others, because Python would then
# look up every op in this module more slowly.
manual_seed = seed
optim = optimizer
_sys.modules[f"{__name__}.optim"] = optimizer
double, half, long, short = float64, float16, int64, int16
# These two are not in `__all__`, or `import *` would hide Python's own types.
float, int = float32, int32

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "DataParallel",
    "OpInfo",
    "ParamAttr",
    "Tensor",
    "__version__",
    "amp",
    "as_tensor",
    "autograd",
    "bfloat16",
    "bool",
    "broadcast_shape",
    "create_parameter",
    "cuda",
    "device",
    "disable_static",
    "distributed",
    "double",
    "dtype",
    "e",
    "enable_grad",
    "enable_static",
    "explain_op",
    "finfo",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "from_numpy",
    "geometric",
    "get_available_cpu_isas",
    "get_cpu_isa",
    "get_default_dtype",
    "get_device",
    "get_num_threads",
    "get_rng_state",
    "grad",
    "half",
    "iinfo",
    "in_dynamic_mode",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "io",
    "is_compiled_with_cuda",
    "is_empty",
    "is_floating_point",
    "is_grad_enabled",
    "is_integer",
    "is_tensor",
    "jit",
    "linalg",
    "load",
    "load_ops",
    "long",
    "manual_seed",
    "metric",
    "nan",
    "newaxis",
    "nn",
    "no_grad",
    "numel",
    "op_info",
    "op_names",
    "optim",
    "optimizer",
    "pi",
    "profiler",
    "rank",
    "regularizer",
    "save",
    "seed",
    "set_default_dtype",
    "set_device",
    "set_grad_enabled",
    "set_num_threads",
    "set_rng_state",
    "shape",
    "short",
    "static",
    "summary",
    "tensor",
    "to_dlpack",
    "to_tensor",
    "tolist",
    "uint8",
    "utils",
]
__all__ += _top.__all__
