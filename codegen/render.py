"""Renders a checked registry to files."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import jinja2

from .back import cases, cpp, docstrings, examples, natives, python, references
from .back.api import OpCode
from .back.sharing import SharedKernels
from .driver import Compiled
from .front.keys import json_schema
from .ir.model import CPP_CALLERS, LIBRARY, Registry
from .middle.autodiff import is_surrogate

# These templates are rendered once for each shard, with its number before the file's extension.
SHARDED = ("ops.cpp", "functors.h", "cpu.cpp", "cuda.cu", "python.cpp", "tests.cpp")
WHOLE = (
    "ops.h",
    "wrappers.cpp",
    "_top.py",
    "_functional.py",
    "_op_stubs.pyi",
    "test_ops.py",
    "ops.md",
)


def link_name(signature: cpp.Signature, version: str = "") -> str:
    """The symbol of an op in a piece. Without a version, it is the alias that other ops call."""
    return f"{signature.entry.registry}_op{version}_{signature.name}"


def registration_name(code: OpCode, template: str) -> str:
    """The function by which one file of a piece adds its op or its kernels to their table."""
    return f"register_{Path(template).stem}_{code.namespace}"


def _definition_namespace(code: OpCode) -> str:
    return f"ops::{code.namespace}" if code.version else "ops"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        cpp=cpp,
        natives=natives,
        python=python,
        cases=cases,
        docstrings=docstrings,
        examples=examples,
        references=references,
        is_surrogate=is_surrogate,
        link_name=link_name,
        definition_namespace=_definition_namespace,
        LIBRARY=LIBRARY,
    )
    return environment


def shard_of(name: str, shards: int) -> int:
    """The shard of an op. The hash is stable, so adding an op changes only its own shard."""
    return zlib.crc32(name.encode()) % shards


def _declarations(
    signatures: Iterable[cpp.Signature], *, in_piece: bool = False
) -> dict[str, list[str]]:
    """The ops' prototypes, by registry. A shard declares what it calls, and includes no ops.h."""
    found: dict[str, set[str]] = {}
    for signature in set(signatures):
        registry, declaration = signature.entry.registry, signature.declaration
        if in_piece and registry != LIBRARY:
            declaration += f' __asm__("{link_name(signature)}")'
        found.setdefault(registry, set()).add(declaration)
    return {registry: sorted(found[registry]) for registry in sorted(found)}


def render_template(template: str, **context: object) -> str:
    text = _environment().get_template(template + ".j2").render(context)
    return cpp.wrap_lines(text) if template.endswith((".cpp", ".cu", ".h")) else text


def render_file(
    template: str,
    registry: Registry,
    codes: list[OpCode],
    suffix: str = "",
    shared: SharedKernels | None = None,
) -> str:
    """One file for these ops. Without `shared`, they share kernels only with each other."""
    own = [signature for code in codes for signature in code.signatures]
    called = [signature for code in codes for signature in code.callees]
    functions = [function for code in codes for function in python.functions(code.entry)]
    in_piece = any(code.version for code in codes)
    # Outside a function, a registration runs as soon as its binary is loaded.
    scope = (
        f'extern "C" void {registration_name(codes[0], template)}()' if in_piece else "namespace"
    )
    return render_template(
        template,
        registry=registry,
        codes=codes,
        loops={loop for code in codes for loop in code.loops},
        suffix=suffix,
        shared=shared or SharedKernels.among(codes),
        registration_scope=scope,
        wrapped_declarations=_declarations([f.signature for f in functions], in_piece=in_piece),
        all_declarations=_declarations(own + called, in_piece=in_piece),
        functions=functions,
    )


def _header_for(caller: str, compiled: Compiled) -> str:
    codes = [code for code in compiled.codes if caller in code.entry.called_from]
    declarations = _declarations(signature for code in codes for signature in code.signatures)
    return render_template(
        "called_ops.h", registry=compiled.registry, caller=caller, declarations=declarations
    )


def render(compiled: Compiled, shards: int) -> dict[str, str]:
    """The text of every generated file, by name."""
    registry = compiled.registry
    shared = SharedKernels.among(compiled.codes)
    codes = sorted(compiled.codes, key=lambda code: code.entry.name)
    codes = examples.evaluate_examples(codes, registry)
    files = {name: render_file(name, registry, codes, shared=shared) for name in WHOLE}
    files["ops.schema.json"] = json.dumps(json_schema(), indent=2) + "\n"
    if registry.name == LIBRARY:
        files |= {f"ops_for_{caller}.h": _header_for(caller, compiled) for caller in CPP_CALLERS}
    for shard in range(shards):
        members = [code for code in codes if shard_of(code.entry.name, shards) == shard]
        for name in SHARDED:
            text = render_file(name, registry, members, f"_{shard}", shared)
            files[name.replace(".", f"_{shard}.")] = text
    return files


def render_specimen(compiled: Compiled, name: str) -> dict[str, str]:
    """All that is generated for one op, as if it were alone in the registry."""
    codes = [code for code in compiled.codes if code.entry.name == name]
    codes = examples.evaluate_examples(codes, compiled.registry)
    return {file: render_file(file, compiled.registry, codes) for file in (*SHARDED, *WHOLE)}


def write_changed(files: Mapping[str, str], folder: Path) -> None:
    """Writes the files whose text differs. The others keep their time, and are not rebuilt."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        path, data = folder / name, text.encode()
        if not path.exists() or path.read_bytes() != data:
            partial = path.with_name(f".{name}.{os.getpid()}")
            partial.write_bytes(data)
            partial.replace(path)
