"""Runs `collective_checks.py` in one process, and on 2 and 4 ranks."""

from pathlib import Path

import pytest
from rank_checks import checks_in

CHECKS = Path(__file__).with_name("collective_checks.py")


@pytest.mark.parametrize("name", checks_in(CHECKS))
@pytest.mark.parametrize("count", [1, 2, 4])
def test_collectives(run_checks, count, name):
    run_checks(count, CHECKS, name)
