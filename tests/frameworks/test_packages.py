"""`gradsmith build --framework` makes a package that needs only that framework."""

import importlib.metadata
import importlib.util
import json
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from packaging.requirements import Requirement

SWIGLU = "- {op: swiglu, args: '(Tensor gate, Tensor up)', rowwise: gate * sigmoid(gate) * up}\n"
TRAINING = """
    import importlib.util, pickle, shutil, torch, fast_ops
    assert not any(map(importlib.util.find_spec, ["gradsmith", "numpy", "yaml"]))
    assert not any(map(shutil.which, ["c++", "g++", "clang++"]))
    assert pickle.loads(pickle.dumps(fast_ops.swiglu)) is fast_ops.swiglu

    def losses(swiglu):
        torch.manual_seed(0)
        first, last, x = torch.nn.Linear(4, 32), torch.nn.Linear(16, 1), torch.randn(64, 4)
        optimizer = torch.optim.Adam([*first.parameters(), *last.parameters()], 0.02)
        for _ in range(60):
            optimizer.zero_grad()
            y = last(swiglu(*first(x).chunk(2, -1)))[:, 0]
            (slope,) = torch.autograd.grad(y.sum(), first.bias, create_graph=True)
            loss = (y - x[:, 0] * x[:, 1]).square().mean() + 1e-6 * slope.square().sum()
            loss.backward()
            optimizer.step()
            yield loss.item()

    ours, theirs = [*losses(fast_ops.swiglu)], [*losses(lambda g, u: g * g.sigmoid() * u)]
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-5)
    assert ours[-1] < ours[0] / 10
    libraries = {line.split()[-1] for line in open("/proc/self/maps") if "libg" in line}
    print(*(each for each in libraries if "libgs" in each or "gradsmith_cpu" in each))
"""


@pytest.fixture(scope="module")
def build(run, tmp_path_factory):
    def build_package(framework):
        folder = tmp_path_factory.mktemp(framework)
        (folder / "ops.yaml").write_text(SWIGLU)
        command = ["build", "ops.yaml", "-o", "fast_ops", "--framework", framework]
        run([sys.executable, "-m", "gradsmith", *command], cwd=folder)
        return folder / "fast_ops"

    return build_package


@pytest.fixture(scope="module")
def for_torch(build):
    return build("torch")


def environment_with_only(name, folder, run):
    """A new virtual environment, with links to one installed package and those that it requires."""
    run([sys.executable, "-m", "venv", "--without-pip", folder])
    (site,) = folder.glob("lib/python*/site-packages")
    source, pending = Path(importlib.util.find_spec(name).origin).parents[1], [name]
    for each in pending:
        required = map(Requirement, importlib.metadata.requires(each) or ())
        pending += {
            r.name for r in required if not r.marker or r.marker.evaluate({"extra": ""})
        } - {*pending}
    for module, owners in importlib.metadata.packages_distributions().items():
        if {each.lower().replace("_", "-") for each in owners} & {
            p.lower().replace("_", "-") for p in pending
        }:
            for path in (source / module, source / f"{module}.py", source / f"{module}.libs"):
                if path.exists() and module not in ("__pycache__", ".."):
                    (site / path.name).symlink_to(path)
    return folder / "bin" / "python"


def install(package, python, run):
    run([sys.executable, "-m", "pip", "--python", python, "install", "--no-index", package])


def test_a_package_trains_where_there_is_only_pytorch(for_torch, run, tmp_path):
    python = environment_with_only("torch", tmp_path / "env", run)
    install(for_torch, python, run)
    printed = run([python, "-I", "-c", textwrap.dedent(TRAINING)], cwd=tmp_path, env={"PATH": ""})
    assert len(printed.split()) == 2
    assert all(Path(each).is_relative_to(tmp_path) for each in printed.split())


def test_a_package_runs_where_there_is_only_jax(build, run, tmp_path):
    python = environment_with_only("jax", tmp_path / "env", run)
    install(build("jax"), python, run)
    code = """
        import importlib.util, jax, jax.numpy as jnp, fast_ops
        assert not importlib.util.find_spec("gradsmith")
        print(jax.jit(jax.hessian(lambda x: fast_ops.swiglu(x, 4).sum()))(jnp.zeros(1)))
    """
    assert run([python, "-I", "-c", textwrap.dedent(code)], env={"PATH": ""}) == "[[2.]]\n"


@pytest.mark.parametrize("order", ["fast_ops, gradsmith as gs", "gradsmith as gs, fast_ops"])
def test_a_package_shares_a_process_with_gradsmith_and_the_same_ops(for_torch, run, order):
    code = f"""
        import {order}, torch
        loaded, x = gs.load_ops("ops.yaml", framework="torch"), torch.zeros(1)
        slopes = [torch.func.grad(lambda x: m.swiglu(x, 4).sum())(x) for m in (fast_ops, loaded)]
        print(*slopes, (gs.ones([1]) + 1).item())
    """
    assert run(code, cwd=for_torch.parent) == "tensor([2.]) tensor([2.]) 2.0\n"


def test_another_build_replaces_only_what_a_build_wrote(for_torch, run, tmp_path):
    package = shutil.copytree(for_torch, tmp_path / "fast_ops")
    (tmp_path / "ops.yaml").write_text(SWIGLU.replace("rowwise", "elementwise"))
    command = [sys.executable, "-m", "gradsmith", "build", "ops.yaml", "-o", "fast_ops"]
    (notes := package / "_frameworks" / "notes.txt").write_text("Mine")
    assert "_frameworks/notes.txt, which" in run(command, cwd=tmp_path, status=1)
    notes.unlink()
    run(command, cwd=tmp_path)
    label = json.loads((package / "gradsmith-ops.json").read_text())["label"]
    others = {each.name for each in package.iterdir() if not each.name.startswith(label)}
    assert others == {"gradsmith-ops.json", "__init__.py", "__init__.pyi"}
