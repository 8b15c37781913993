"""The physics-informed network for Burgers' equation, and its reference solution."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import gradsmith as gs

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples" / "burgers"))

import cole_hopf
import solve

VISCOSITY = 0.01 / np.pi


def finite_residual(u, x, t, step=1e-5):
    u_t = (u(x, t + step) - u(x, t - step)) / (2 * step)
    u_x = (u(x + step, t) - u(x - step, t)) / (2 * step)
    u_xx = (u(x + step, t) - 2 * u(x, t) + u(x - step, t)) / step**2
    return u_t + u(x, t) * u_x - VISCOSITY * u_xx


def test_the_reference_solves_the_equation_even_in_the_shock():
    x, t = np.meshgrid([-0.9, -0.3, -0.01, 0.002, 0.05, 0.6], [0.1, 0.4, 0.7, 1.0])
    np.testing.assert_allclose(finite_residual(cole_hopf.solution, x, t), 0, atol=1e-3)


@pytest.mark.parametrize(
    "u", [cole_hopf.solution, lambda x, t: solve.evaluate(solve.Solution(), x, t)]
)
def test_the_reference_and_any_network_meet_the_conditions(u):
    along = np.linspace(0, 1, 9)
    x = 2 * along - 1
    np.testing.assert_allclose(u(x, 0 * x), -np.sin(np.pi * x), atol=1e-6)
    for wall in (-1.0, 1.0):
        np.testing.assert_allclose(u(np.full(9, wall), along), 0, atol=1e-6)


def test_the_residual_matches_finite_differences():
    gs.seed(0)
    network = solve.Solution().astype("float64")
    points = np.random.default_rng(0).uniform([-1, 0], [1, 1], (20, 2))
    expected = finite_residual(lambda *at: network(*map(gs.to_tensor, at)).numpy(), *points.T)
    found = solve.residual(network, gs.to_tensor(points))
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-6)


@pytest.fixture
def run(monkeypatch, tmp_path):
    def main(*options):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["solve.py", *options])
        solve.main()

    return main


def test_a_short_run_nears_the_solution_and_plots_it(run, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(solve, "ITERATIONS_PER_ROUND", 100)
    # A short run cannot resolve the shock, and its error then turns on rounding. A thick fluid has
    # no shock: over ten seeds the error falls from 0.5 or more to 0.006 or less.
    monkeypatch.setattr(cole_hopf, "VISCOSITY", 0.1)
    run("--rounds=4", "--points=500")
    assert float(re.search(r"relative L2 error: (\S+)", capsys.readouterr().out)[1]) < 0.02
    assert (tmp_path / "burgers.png").read_bytes().startswith(b"\x89PNG")


def test_too_large_an_error_fails_the_run(run, monkeypatch):
    monkeypatch.setattr(solve, "ITERATIONS_PER_ROUND", 1)
    monkeypatch.setattr(solve, "plot", lambda *arguments: None)
    with pytest.raises(SystemExit, match=r"is above 0\.01"):
        run("--rounds=1", "--points=10", "--max-error=0.01")


@pytest.mark.parametrize("option", ["--rounds=0", "--points=0", "--seed=-1", "--plot=no/such.png"])
def test_a_bad_option_is_refused_before_training(run, capsys, option):
    with pytest.raises(SystemExit):
        run(option)
    assert f"{option.split('=')[0]} must" in capsys.readouterr().err
