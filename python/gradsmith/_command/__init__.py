"""The `gradsmith` command."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .._extension.project import Project
from .._extension.toolchain import Toolchain

Options = argparse.Namespace

_TEST = (
    "Builds the ops, and checks their values in each dtype, their gradients at two orders, strided "
    "inputs and the in-place variants. This is the only command that evaluates an entry's "
    "`reference`, which is Python and can do anything: test only a file that you trust."
)
_EXPLAIN = (
    "Runs a fused op or a composite op by op, and prints each value that its formula assigns, its "
    "results, and where a NaN or an infinity arises. `grad=VALUE` gives the result's gradient."
)
_BUILD = (
    "Compiles the ops for every instruction set into the package DIR, which is imported by the "
    "folder's name. That needs no compiler, but the same gradsmith and Python version. A package "
    "for PyTorch or JAX needs only that framework, and `pip install ./DIR` installs it. For C++, "
    "DIR gets a header and a library."
)


def _project(options: Options) -> Project:
    return Project.of(options.file, options.sources)


def _check(options: Options) -> int:
    from .._extension.generate import compile_unlinked

    compile_unlinked(_project(options))
    return 0


def _show(options: Options) -> int:
    from .._extension.generate import compile_unlinked
    from .show import describe

    print(describe(compile_unlinked(_project(options)), options.op, code=not options.no_code))
    return 0


def _explain(options: Options) -> int:
    from .explain import run_explain

    run_explain(_project(options), options.op, options.arguments, options.dtype, options.grad)
    return 0


def _test(options: Options) -> int:
    from .test import run_tests

    return 0 if run_tests(_project(options), options.only, options.vary, options.framework) else 1


def _bench(options: Options) -> int:
    from .bench import run_bench

    shapes = dict(options.shape or ())
    run_bench(_project(options), options.only, options.size, shapes, options.framework)
    return 0


def _build(options: Options) -> int:
    from .._extension.package import write_package

    project = _project(options).for_framework(options.framework, options.only)
    write_package(project, Toolchain.find(gpu=options.gpu, for_any_cpu=True), options.out)
    return 0


def _schema(options: Options) -> int:
    from .._codegen.front.keys import json_schema

    print(json.dumps(json_schema(), indent=2))
    return 0


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def _shape(text: str) -> tuple[str, list[int]]:
    name, equals, rest = text.partition("=")
    sizes = [size for size in re.split(r"[\s,x]+", rest.strip("[]() ")) if size]
    if not equals or not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"expected a shape such as x=2048,1024, got {text!r}")
    return name.strip(), list(map(int, sizes))


def _parser() -> argparse.ArgumentParser:
    from .._C import __version__

    parser = argparse.ArgumentParser(prog="gradsmith", description="Works on a registry of ops.")
    parser.add_argument("--version", action="version", version=f"gradsmith {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(
        name: str, run: Callable[[Options], int], summary: str, description: str | None = None
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=description or summary)
        command.set_defaults(run=run)
        if run is not _schema:
            command.add_argument("file", metavar="FILE", type=Path, help="the registry")
            command.add_argument(
                "--sources",
                nargs="+",
                action="extend",
                type=Path,
                metavar="SOURCE",
                help="the .cpp and .cu files of its hand-written kernels",
            )
        return command

    add("check", _check, "print the file's mistakes, and nothing if it has none")
    show = add("show", _show, "print an op's gradient, what it saves, and its generated code")
    show.add_argument("op", metavar="OP")
    show.add_argument("--no-code", action="store_true", help="leave out the generated code")
    explain = add("explain", _explain, "print a formula's intermediate values", _EXPLAIN)
    explain.add_argument("op", metavar="OP")
    explain.add_argument(
        "arguments",
        nargs="*",
        metavar="NAME=VALUE",
        help="a number, a list in quotes, or a .npy file (default: the op's first sample)",
    )
    explain.add_argument("--grad", action="store_true", help="add the gradients")
    explain.add_argument("--dtype", help="of the inputs (default: float32)")
    test = add("test", _test, "test the ops; this evaluates each `reference` as Python", _TEST)
    test.add_argument(
        "--vary",
        action="store_true",
        help="also compare with each `reference` on randomly drawn attributes and shapes",
    )
    bench = add("bench", _bench, "time each op, beside its formula run op by op")
    bench.add_argument("--size", type=_count, default=1 << 22, help="elements (default: 4M)")
    bench.add_argument(
        "--shape",
        nargs="+",
        action="extend",
        type=_shape,
        metavar="INPUT=SIZES",
        help="the shape of an input, as in x=2048,1024; the other inputs follow it",
    )
    for command in (test, bench):
        command.add_argument("--only", nargs="+", metavar="OP", help="these ops, and not all")
    for command in (explain, test, bench):
        command.add_argument("--device", default="cpu", help="cpu (the default), gpu or gpu:N")
    build = add("build", _build, "make a package to ship, which needs no compiler", _BUILD)
    build.add_argument("-o", "--out", type=Path, required=True, metavar="DIR")
    build.add_argument(
        "--gpu",
        action=argparse.BooleanOptionalAction,
        help="build the CUDA kernels too (default: where there are a GPU and nvcc)",
    )
    build.add_argument("--only", nargs="+", metavar="OP", help="export these ops, and not all")
    for command in (test, bench, build):
        command.add_argument(
            "--framework",
            choices=["gradsmith", "torch", "jax", "cpp"],
            default="gradsmith",
            help="whose tensors the ops take (default: gradsmith)",
        )
    add("schema", _schema, "print the JSON Schema of a registry, for an editor")
    return parser


_REPORTED = (
    *(ValueError, TypeError, IndexError, ArithmeticError, RuntimeError),
    *(ImportError, MemoryError, OSError),
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(argv)
    # argparse takes no further positional arguments once it has met an option.
    if options.run is _explain and not any(each.startswith("-") for each in rest):
        options.arguments += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        if getattr(options, "device", "cpu") != "cpu":
            from ..device import set_device

            set_device(options.device)
        return int(options.run(options))
    except BrokenPipeError:
        return 1
    except _REPORTED as error:
        text = str(error).removeprefix("load_ops: ").removeprefix("explain_op: ")
        print(text if ": error: " in text.partition("\n")[0] else f"error: {text}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
