"""The gallery's rows. A small function stands in for an op, so that nothing is compiled."""

import numpy as np
import pytest
import yaml

import gradsmith as gs
from tools.bench.definition import Random
from tools.bench.errors import BenchError
from tools.bench.gallery import rows, run
from tools.bench.gallery.inputs import OPS, Op
from tools.bench.libraries import Column, Library
from tools.bench.worker import evaluate

OURS = Library(Column.GRADSMITH, gs, gs.__version__)


def test_every_fused_op_with_a_reference_has_a_row():
    entries = [each for each in yaml.safe_load(rows.REGISTRY.read_text()) if "op" in each]
    fused = [
        each["op"] for each in entries if "composite" not in each and each["reference"] != "none"
    ]
    assert [name for name in fused if not name.startswith("_")] == list(OPS)
    assert len(OPS) == 22


def test_rows_are_chosen_by_pattern_and_keep_their_order():
    chosen = run.select(["*lorenz_rk4", "rope"])
    assert chosen == ["rope", "lorenz_rk4", "second-lorenz_rk4", "memory-lorenz_rk4"]
    with pytest.raises(BenchError, match=r"matches 'absent'.*the ops are geglu, "):
        run.select(["rope", "absent"])


@pytest.mark.parametrize(
    ("constants", "order", "count"), [((0, 1), 1, 1), ((1,), 1, 2), ((1,), 2, 3)]
)
def test_a_row_computes_the_derivatives_up_to_its_order(monkeypatch, constants, order, count):
    monkeypatch.setattr(rows, "_function", lambda library, name: lambda x, y: x**3 * y)
    op = Op("cube", (5,), lambda random, size: list(random.randn(2, size)), constants=constants)
    x, y, seed, direction = Random(0).randn(4, 5)
    expected = [x**3 * y, 3 * x**2 * y * seed, 6 * x * y * seed * direction]
    case = rows.case_of(op, OURS, Random(0), order)
    found = [each.values for each in case.results(lambda: evaluate(case)).values()]
    np.testing.assert_allclose(found, expected[:count], 1e-5)
