"""What `gradsmith test` and `gradsmith bench` do for `--framework`."""

from __future__ import annotations

from ..._extension.project import Project
from .driver import Driver


def driver_for(project: Project) -> Driver:
    """Builds the project's ops for its framework. This is what imports that framework."""
    if project.framework == "cpp":
        from .in_cpp import CppDriver

        return CppDriver(project)
    from ..._extension import load_ops

    ops = load_ops(
        project.registry, project.sources, framework=project.framework, only=project.only
    )
    if project.framework == "torch":
        from .in_torch import TorchDriver

        return TorchDriver(ops)
    from .in_jax import JaxDriver

    return JaxDriver(ops)
