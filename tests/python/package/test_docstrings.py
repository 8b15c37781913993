"""Every public name describes its arguments, and has an example that prints what it shows.

The docstrings of ops are generated from the registry, and have a test of their own.
"""

import doctest
import enum
import importlib
import inspect
import pkgutil
import re
import typing

import pytest

import gradsmith as gs

OPS = {each for op in gs.op_names() for each in (op, *gs.op_info(op)["aliases"])}


def public_modules(module):
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not found.name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{module.__name__}.{found.name}"))


def is_op(name, value):
    """The name is not enough to tell: `distributed.gather` is no op, although `gather` is."""
    return name in OPS and (inspect.isbuiltin(value) or inspect.ismethoddescriptor(value))


def definitions(owner, names):
    """Yields the functions and classes among the names, apart from ops."""
    for name in names:
        value = getattr(owner, name)
        if (inspect.isroutine(value) or inspect.isclass(value)) and not is_op(name, value):
            yield owner, name, value


def is_twin_or_alias(owner, name, value):
    """An alias has a docstring that starts as "The same as `ndim`" does."""
    is_twin = name.endswith("_") and callable(getattr(owner, name[:-1], None))
    return is_twin or re.match(r"The same as `[^`]+`", value.__doc__ or "") is not None


def member_docstrings(cls):
    """Yields those of a class's methods and properties, including the ones that it inherits."""
    for base in cls.__mro__:
        if base.__module__.partition(".")[0] == "gradsmith":
            for name, member in vars(base).items():
                if not (base is gs.Tensor and is_op(name, member)):
                    yield f"{base.__module__}.{base.__name__}.{name}", member.__doc__


def once_each(pairs):
    """Makes a test parameter of each value, with the first of its names as the id."""
    names = {}
    for name, value in pairs:
        names.setdefault(value, name)
    return [pytest.param(value, id=name) for value, name in names.items()]


MODULES = list(public_modules(gs))
FOUND = [each for module in MODULES for each in definitions(module, module.__all__)]
FOUND += definitions(
    gs.Tensor,
    [n for n in vars(gs.Tensor) if not n.startswith("_") and callable(getattr(gs.Tensor, n))],
)
DOCUMENTED = once_each(
    (f"{owner.__name__}.{name}", value)
    for owner, name, value in FOUND
    if not is_twin_or_alias(owner, name, value)
)


def all_docstrings():
    yield from ((module.__name__, module.__doc__) for module in MODULES)
    for owner, name, value in FOUND:
        yield f"{owner.__name__}.{name}", value.__doc__
        if inspect.isclass(value):
            yield from member_docstrings(value)


WITH_EXAMPLES = once_each(
    (name, text) for name, text in all_docstrings() if isinstance(text, str) and ">>>" in text
)


def section(value, title):
    """Returns the indented lines under a heading of a docstring, or "" if it has none."""
    text = inspect.cleandoc(value.__doc__ or "") + "\n"
    found = re.search(rf"^{title}:\n((?: .*\n|\n)*)", text, re.MULTILINE)
    return found[1] if found else ""


def parameters(value):
    if isinstance(value, enum.EnumType) or typing.is_typeddict(value):
        return []
    return [name for name in inspect.signature(value).parameters if name != "self"]


def global_state():
    return {
        "grad mode": gs.is_grad_enabled(),
        "eager mode": gs.in_dynamic_mode(),
        "default dtype": gs.get_default_dtype(),
        "device": gs.get_device(),
        "thread count": gs.get_num_threads(),
    }


def test_the_search_reaches_every_kind_of_name():
    found = {each.values[0] for each in DOCUMENTED}
    assert {gs.grad, gs.optimizer.lr.StepDecay, gs.distributed.gather, gs.Tensor.backward} <= found
    assert not found & {gs.exp, gs.Tensor.exp_, gs.Tensor.detach_, gs.Tensor.ndimension}


@pytest.mark.parametrize("value", DOCUMENTED)
def test_a_docstring_has_an_example(value):
    assert doctest.DocTestParser().get_examples(section(value, "Examples"))


@pytest.mark.parametrize("value", DOCUMENTED)
def test_a_docstring_describes_each_argument(value):
    described = re.findall(r"^ {4}\*{0,2}(\w+):\s+\S", section(value, "Args"), re.MULTILINE)
    assert sorted(described) == sorted(parameters(value))


@pytest.mark.cpu_only("the examples show what a CPU gives")
@pytest.mark.parametrize("text", WITH_EXAMPLES)
def test_an_example_prints_what_it_shows(text, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(gs.disable_static)
    assert "doctest:" not in text, "an example must pass without directives"
    before = global_state()
    # The second run exposes output that depends on the seed, or on what ran earlier.
    for seed in (1, 2):
        gs.seed(seed)
        names, report = {"__name__": "__main__"}, []
        example = doctest.DocTestParser().get_doctest(text, names, request.node.name, None, 0)
        failed = doctest.DocTestRunner(verbose=False).run(example, out=report.append).failed
        assert not failed, "".join(report)
        assert global_state() == before
        assert not list(tmp_path.iterdir()), "an example must leave no file behind"
