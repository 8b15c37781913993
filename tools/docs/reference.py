"""Writes the API reference from each public module's `__all__` and the docstrings.

An object is described once, under its shortest name, and its other names link there. An op is on
the page of its section of ops.yaml, `Tensor` has a page, and the rest is on its module's page.
"""

import enum
import inspect
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import gradsmith as gs

from .docstrings import as_markdown, summary
from .links import Linker

_SECTION_OR_OP = re.compile(r"^# -{4} (.+?) -+$|^- op: (\w+)", re.MULTILINE)
_MOST_MEMBERS_WITHOUT_INDEX = 12


@dataclass(frozen=True)
class Export:
    """One name in a module's `__all__`."""

    module: str
    name: str
    value: Any

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def is_constant(self) -> bool:
        return not (inspect.isclass(self.value) or inspect.isroutine(self.value))


def public_modules(package: ModuleType) -> list[ModuleType]:
    """Returns `package` and the modules that its `__all__` leads to, parents first."""
    found = [package]
    for value in (getattr(package, name) for name in sorted(package.__all__)):
        if inspect.ismodule(value):
            found += [each for each in public_modules(value) if each not in found]
    return found


def exports_of(package: ModuleType) -> list[Export]:
    """Returns every public name that is not a module."""
    return [
        Export(module.__name__, name, getattr(module, name))
        for module in public_modules(package)
        for name in sorted(module.__all__, key=str.lower)
        if not inspect.ismodule(getattr(module, name))
    ]


def pages(package: ModuleType, registry: str, introduction: str) -> dict[str, str]:
    """Returns the pages by their paths: api.md, which continues `introduction`, and api/*.md."""
    modules, exports = public_modules(package), exports_of(package)
    writer, sections = _Writer(exports), _ops_by_section(exports, registry)
    tensor = next(each for each in exports if each.value is gs.Tensor)
    elsewhere = {tensor.path, *(each.path for ops in sections.values() for each in ops)}

    of_modules = {f"api/{module.__name__}.md": module for module in modules}
    found = {"api/tensor.md": _joined("# Tensor", writer.entry(tensor))}
    for title, ops in sections.items():
        entries = map(writer.entry, ops)
        found[f"api/{_page_of(title)}"] = _joined(f"# {title}", writer.table(ops), *entries)
    for page, module in of_modules.items():
        own = [each for each in exports if each.module == module.__name__]
        here = [each for each in own if each.path not in elsewhere]
        found[page] = _joined(
            f"# {module.__name__}",
            f"```{{py:module}} {module.__name__}\n```",
            writer.docstring(module),
            writer.table([each for each in here if not each.is_constant]),
            *(["## Ops", links] if (links := _links_to_ops(own, sections)) else []),
            *(["## Descriptions"] if here else []),
            *map(writer.entry, sorted(here, key=lambda each: each.is_constant)),
        )
    rows = [(f"[`{m.__name__}`]({page})", summary(m.__doc__)) for page, m in of_modules.items()]
    found["api/ops.md"] = _joined(
        "# Ops",
        "An op's in-place variant, whose name ends in `_`, is on the same page as the op.",
        _links_to_ops(exports, sections),
        _toctree(map(_page_of, sections)),
    )
    found["api.md"] = _joined(
        introduction,
        "## Tensors and ops",
        "- [`Tensor`](api/tensor.md) has a tensor's properties and methods.",
        "- [Ops](api/ops.md) has the functions of tensors, by subject.",
        "## Modules",
        _table("Module", rows),
        _toctree(["api/tensor.md", "api/ops.md", *of_modules]),
    )
    return found


class _Writer:
    def __init__(self, exports: Sequence[Export]) -> None:
        self._link_names = Linker(each.path for each in exports)
        self._homes: dict[int, Export] = {}
        self._functions: dict[tuple[str, str], Export] = {}
        # Within a module, an object's own name comes before its aliases.
        for each in sorted(
            (each for each in exports if not each.is_constant),
            key=lambda each: (each.module.count("."), each.name != each.value.__name__),
        ):
            home = self._homes.setdefault(id(each.value), each)
            if inspect.isroutine(each.value):
                self._functions.setdefault((each.name, summary(each.value.__doc__)), home)

    def docstring(self, value: Any) -> str:
        return self._link_names(as_markdown(value.__doc__))

    def table(self, exports: Sequence[Export]) -> str:
        """Names with the same summary, such as aliases and in-place variants, share a row."""
        rows: dict[str, dict[str, str]] = {}
        for each in exports:
            row = rows.setdefault(summary(each.value.__doc__), {})
            row.setdefault(each.name, _link(each.path))
        return _table("Name", [(", ".join(row.values()), text) for text, row in rows.items()])

    def entry(self, export: Export) -> str:
        name, value = export.name, export.value
        if export.is_constant:
            if id(type(value)) in self._homes:
                body = f"A {_link(self._homes[id(type(value))].path)}."
                return _directive("data", name, body, f":module: {export.module}")
            return _directive("data", name, "", f":module: {export.module}", f":value: {value!r}")
        kind, home = "class" if inspect.isclass(value) else "function", self._homes[id(value)]
        if home is not export:
            body = f"The same as {{py:obj}}`{home.path}`."
        elif inspect.isclass(value):
            body = _joined(self.docstring(value), self._bases(value), *self._members(value))
        else:
            body = self.docstring(value)
        return _directive(kind, name + _signature(value), body, f":module: {export.module}")

    def _bases(self, cls: type) -> str:
        public = [self._homes[id(base)] for base in cls.__mro__[1:] if id(base) in self._homes]
        return (
            f"It also has the members of its base class, {_link(public[0].path)}." if public else ""
        )

    def _members(self, cls: type) -> list[str]:
        """Describes the members of `cls` and its private bases. A public base has its own."""
        if issubclass(cls, enum.Enum):
            return [_directive("attribute", name, "") for name in cls.__members__]
        public = [base for base in cls.__mro__[1:] if id(base) in self._homes]
        members: dict[str, Any] = {}
        for owner in reversed(cls.__mro__):
            is_ours = owner.__module__.partition(".")[0] == gs.__name__
            if is_ours and not any(issubclass(base, owner) for base in public):
                members |= vars(owner)
        properties, methods, ops = {}, {}, {}
        for name, member in sorted(members.items()):
            # A descriptor that raises AttributeError only gives a hint for a name of PyTorch's.
            if name.startswith("_") or not hasattr(cls, name):
                continue
            if hasattr(member, "__get__") and not callable(getattr(cls, name)):
                properties[name] = _directive("property", name, self.docstring(member))
            elif inspect.isroutine(member) and member.__doc__:
                signature, first = name + _signature(getattr(cls, name)), summary(member.__doc__)
                if cls is gs.Tensor and (function := self._functions.get((name, first))):
                    body = f"{first} See {{py:obj}}`{function.path}`."
                    ops[name] = _directive("method", signature, body)
                else:
                    methods[name] = _directive("method", signature, self.docstring(member))
        path, index = self._homes[id(cls)].path, []
        if len(properties) + len(methods) > _MOST_MEMBERS_WITHOUT_INDEX:
            for title, names in {"Properties": properties, "Methods": methods}.items():
                if names:
                    index += [_rubric(title), ", ".join(_link(f"{path}.{name}") for name in names)]
        heading = [_rubric("Functions that are also methods")] if ops else []
        return [*index, *properties.values(), *methods.values(), *heading, *ops.values()]


def _ops_by_section(exports: Sequence[Export], registry: str) -> dict[str, list[Export]]:
    """The sections are the `# ---- Title ----` comments of the registry."""
    section_of: dict[str, str] = {}
    title = "Other ops"
    for heading, op in _SECTION_OR_OP.findall(registry):
        title = heading or title
        section_of[op] = title
    sections: dict[str, list[Export]] = {title: [] for title in section_of.values()}
    for each in sorted(exports, key=lambda each: each.name):
        if inspect.isbuiltin(each.value):
            try:
                entry = gs.op_info(each.value)["entry"]
            except (TypeError, ValueError):
                continue  # A compiled function that is no op.
            sections[section_of[_SECTION_OR_OP.findall(entry)[0][1]]].append(each)
    return {title: ops for title, ops in sections.items() if ops}


def _links_to_ops(exports: Sequence[Export], sections: dict[str, list[Export]]) -> str:
    """Lists the ops among `exports` by section, each name once, without in-place variants."""
    paths, lines = {each.path for each in exports}, []
    for title, section in sections.items():
        if ops := {each.name: each for each in reversed(section) if each.path in paths}:
            shown = [name for name in sorted(ops) if not (name.endswith("_") and name[:-1] in ops)]
            links = ", ".join(_link(ops[name].path) for name in shown)
            lines.append(f"**[{title}]({_page_of(title)})**\n: {links}")
    return "\n\n".join(lines)


def _signature(value: Any) -> str:
    """It has no `self` and no annotations, which mostly name private aliases."""
    if inspect.isclass(value) and issubclass(value, enum.Enum):
        return ""
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:
        return ""  # A compiled class or a TypedDict.
    shown = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    # A default such as `<object object at 0x7f...>` is no Python.
    return re.sub(r"=<[^>]*>+", "=...", str(inspect.Signature(shown)))


def _directive(kind: str, signature: str, body: str, *options: str) -> str:
    fence = "`" * max([2, *map(len, re.findall(r"^`{3,}", body, re.MULTILINE))]) + "`"
    return "\n".join([f"{fence}{{py:{kind}}} {signature}", *options, "", body, fence])


def _rubric(title: str) -> str:
    return f"```{{rubric}} {title}\n```"


def _link(path: str) -> str:
    return f"{{py:obj}}`~{path}`"


def _table(subject: str, rows: Sequence[tuple[str, str]]) -> str:
    lines = ["| {} | {} |".format(name, text.replace("|", r"\|")) for name, text in rows]
    return "\n".join([f"| {subject} | Summary |", "| --- | --- |", *lines]) if rows else ""


def _toctree(entries: Iterable[str]) -> str:
    return "\n".join(["```{toctree}", ":hidden:", "", *entries, "```"])


def _page_of(section: str) -> str:
    return "ops-" + re.sub(r"\W+", "-", section.lower()) + ".md"


def _joined(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
