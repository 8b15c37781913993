"""Compiles a user's ops.

No path or text of the user's enters the build's description or a command: the sources are copied
under names of our own, and every folder is reached through a link.
"""

from __future__ import annotations

import os
import re
import sysconfig
import tempfile
from pathlib import Path

from .. import _C
from .._codegen import pieces
from .._codegen.driver import Compiled
from .._codegen.exporting import render_header, render_module
from .._codegen.render import render_file
from . import installation
from .binaries import MODULE, STUBS, Manifest
from .commands import check_compiler, run_steps
from .dependencies import START, Dependencies
from .generate import compile_project, public_names
from .missing_kernels import check_kernels_linked
from .objects import ObjectCache
from .plan import Plan
from .project import ADAPTED, Project
from .toolchain import Toolchain

_LIBRARIES = {
    "libgradsmith.so": installation.PACKAGE / "lib" / "libgradsmith.so",
    "libgradsmith_python.so": Path(_C.__file__).absolute(),
}


def _python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").is_file():
        raise RuntimeError(
            f"load_ops: building ops needs Python's headers, and {folder} has no Python.h; install "
            "them (on Debian and Ubuntu: apt install python3-dev)"
        )
    return folder


def _copy_source(source: Path, copy: Path) -> None:
    """Copies a source into the build, with a `#line` so that errors name the user's file."""
    path = source.absolute()
    spelt = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    text = source.read_text("utf-8-sig", "surrogateescape")
    copy.write_text(f'#line 1 "{spelt}"\n{text}', "utf-8", "surrogateescape")
    copy.with_name(f"beside_{copy.name}").symlink_to(path.parent)


def _prepare_build_folder(project: Project, work: Path, label: str) -> None:
    (work / START).touch()
    links = {name: installation.PACKAGE / name for name in ("include", "third_party")}
    if back_end := installation.cuda_library():
        links["libgradsmith_cuda.so"] = back_end
    if project.framework == "jax":
        handler = installation.XLA_HANDLER
        links |= {"xla": installation.xla_headers(), handler.name: handler}
    if not project.is_exported:
        links["python"] = _python_headers()
    for name, target in {**links, **_LIBRARIES}.items():
        (work / name).symlink_to(target)
    for unit, source in project.units.items():
        _copy_source(source, work / unit)
    (work / "code").mkdir()
    (work / "build").mkdir()
    # Two versions of one file may be loaded at once, and must not see each other's symbols.
    (work / "exports.map").write_text(f"{{ global: {label}_*; local: *; }};\n")


def _add_code(plan: Plan, compiled: Compiled, label: str) -> None:
    """Adds all that is to be compiled. Ninja starts in this order, so the slowest comes first."""
    units = plan.project.units
    if plan.toolchain.nvcc:
        plan.add_pieces("cuda", pieces.pieces_of(compiled, "cuda", len(label)))
        # The .cpp files may hold kernels that serve every device, or what the .cu files call.
        for unit in units:
            plan.add_source("cuda", unit)
    kernels = pieces.pieces_of(compiled, "cpu", len(label))
    for isa in plan.toolchain.instruction_sets:
        plan.add_pieces(isa, kernels)
        for unit in (each for each in units if each.endswith(".cpp")):
            plan.add_source(isa, unit)
    part = pieces.EXPORTED_HOST if plan.project.is_exported else pieces.HOST
    plan.add_pieces(pieces.HOST, pieces.pieces_of(compiled, part, len(label)))
    # They may hold shape functions, and the host's code is then linked without any kernel.
    for unit in (each for each in units if each.endswith(".cpp") and plan.project.is_exported):
        plan.add_source(pieces.HOST, unit)
    if plan.project.framework == "jax":
        plan.add_xla_handler()


def _make_binaries(plan: Plan, label: str) -> dict[str, Path]:
    """Makes a module for each instruction set, of which a process loads only one."""
    project, toolchain, folder = plan.project, plan.toolchain, plan.work / "build"
    listings = {isa: f"{isa}.linked" for isa in toolchain.instruction_sets if project.units}
    binaries = {}
    others = ["cuda"] * bool(toolchain.nvcc) + [pieces.HOST] * project.is_exported
    for target in (*toolchain.instruction_sets, *others):
        options = [f"-Wl,--dependency-file={listings[target]}"] if target in listings else []
        binaries[target] = folder / plan.add_binary(target, label, options)
    log = run_steps(plan.steps, folder)
    plan.keep_objects()
    if log is not None:
        check_kernels_linked(project, log)
        check_compiler(toolchain, folder)
        advice = "correct what the compiler says, and load it again"
        raise RuntimeError(f"load_ops: {project.registry} did not compile; {advice}\n{log}")
    plan.dependencies += [Dependencies.of_binary(project, plan.work, f) for f in listings.values()]
    return binaries


def _namespace(project: Project) -> str:
    """That of the ops in `torch.ops`. An exported program names it, so only the file decides it."""
    return "gradsmith_" + installation.digest([project.registry.read_bytes()])[:12]


def build(
    project: Project, toolchain: Toolchain, label: str, out: Path, objects: ObjectCache | None
) -> Dependencies:
    """Fills the empty folder `out` with the binaries, their manifest and what declares the ops."""
    compiled = compile_project(project, pieces.LABEL)
    # nvcc gives its folder's path to a shell, and the system's temporary folder may be small.
    is_plain = re.fullmatch(r"[\w ./+-]*", str(out.absolute()))
    with tempfile.TemporaryDirectory(
        prefix="gradsmith-", dir=out.absolute() if is_plain else None, ignore_cleanup_errors=True
    ) as name:
        _prepare_build_folder(project, work := Path(name), label)
        plan = Plan(project, toolchain, work, objects)
        _add_code(plan, compiled, label)
        files = _make_binaries(plan, label)
        if project.framework in ADAPTED:
            files[MODULE] = work / MODULE
            text = render_module(compiled, project.framework, label, _namespace(project))
            files[MODULE].write_text(text, encoding="utf-8")
        Manifest.write(out, label, public_names(compiled), files)
    if project.framework == "cpp":
        header = render_header(compiled, project.library_name, label)
        (out / f"{project.library_name}.h").write_text(header, encoding="utf-8")
    elif not project.is_exported:
        stubs = render_file("_op_stubs.pyi", compiled.registry, list(compiled.codes))
        (out / STUBS).write_text(stubs, encoding="utf-8")
    return Dependencies.union(plan.dependencies)
