"""Data parallel and tensor parallel training on several processes, through MPI.

Start a job with `mpiexec -n N python SCRIPT`. Each of its processes is called a rank. A process
that no launcher started is a job of one rank and needs no MPI, so the same script also runs alone.
"""

from .. import _hints
from . import _dispatch  # noqa: F401  (it lets ops run on distributed tensors)
from ._checkpoint import load_state_dict, save_state_dict
from ._collectives import (
    all_gather,
    all_reduce,
    barrier,
    broadcast,
    gather,
    reduce,
    reduce_scatter,
    scatter,
)
from ._groups import (
    Group,
    ParallelEnv,
    destroy_process_group,
    get_group,
    get_rank,
    get_world_size,
    init_parallel_env,
    is_initialized,
    new_group,
)
from ._mesh import Placement, ProcessMesh, Replicate, Shard
from ._objects import all_gather_object, broadcast_object_list
from ._point_to_point import irecv, isend, recv, send
from ._reductions import ReduceOp
from ._tensors import reshard, shard_tensor, unshard_dtensor

__all__ = [
    "Group",
    "ParallelEnv",
    "Placement",
    "ProcessMesh",
    "ReduceOp",
    "Replicate",
    "Shard",
    "all_gather",
    "all_gather_object",
    "all_reduce",
    "barrier",
    "broadcast",
    "broadcast_object_list",
    "destroy_process_group",
    "gather",
    "get_group",
    "get_rank",
    "get_world_size",
    "init_parallel_env",
    "irecv",
    "is_initialized",
    "isend",
    "load_state_dict",
    "new_group",
    "recv",
    "reduce",
    "reduce_scatter",
    "reshard",
    "save_state_dict",
    "scatter",
    "send",
    "shard_tensor",
    "unshard_dtensor",
]

_hints.explain_module(__name__)
