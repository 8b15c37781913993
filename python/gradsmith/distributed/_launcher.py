"""What a launcher has told this process in its environment, which is known before MPI starts."""

from __future__ import annotations

import os
from typing import NamedTuple

# The variables for a rank and for the number of ranks. MPI's own come first, since mpiexec may run
# within a job of Slurm's. The last two pairs are of launchers that start no MPI, and are here so
# that their ranks get an error instead of training alone.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"),
    ("RANK", "WORLD_SIZE"),
)
# Launchers that leave the number of ranks for MPI to find.
_RANK_ONLY_VARIABLES = ("PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE")


class Launch(NamedTuple):
    rank: int
    size: int
    variable: str


def launch_from_environment() -> Launch | None:
    for rank_variable, size_variable in _VARIABLES:
        rank, size = os.environ.get(rank_variable, ""), os.environ.get(size_variable, "")
        if rank.isdecimal() and size.isdecimal() and int(rank) < int(size):
            return Launch(int(rank), int(size), size_variable)
    return None


def may_have_peers() -> bool:
    launch = launch_from_environment()
    return (
        any(name in os.environ for name in _RANK_ONLY_VARIABLES)
        if launch is None
        else launch.size > 1
    )


def has_peers() -> bool:
    """Whether the launcher certainly started several ranks, by its count or by a rank above 0."""
    launch = launch_from_environment()
    return (
        any(os.environ.get(n, "0") != "0" for n in _RANK_ONLY_VARIABLES)
        if launch is None
        else launch.size > 1
    )
