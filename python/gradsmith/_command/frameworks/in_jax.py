"""Runs and checks ops in JAX."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._codegen.back.api import OpCode
from ..._codegen.exporting import key_name
from ..._testing.samples import Arguments, Array, listed
from ...device import get_device
from .driver import Check, Driver, Task


class JaxDriver(Driver):
    title = "JAX"

    def __init__(self, ops: Any) -> None:
        self._ops = ops
        kind, _, index = get_device().partition(":")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_device", jax.devices(kind)[int(index or 0)])

    def array(self, tensor: Any) -> Array:
        return np.asarray(tensor)

    def _function(self, code: OpCode, args: Arguments) -> Callable[[dict[int, Any]], list[Any]]:
        """The op as a function of its arrays, by position."""
        function = getattr(self._ops, code.entry.name)
        key = {key_name(code.entry): jax.random.key(0)} if code.draws else {}
        return lambda arrays: listed(
            function(*(arrays.get(i, v) for i, v in enumerate(args)), **key)
        )

    def step(self, task: Task) -> Callable[[], list[Any]]:
        function = self._function(task.code, task.args)

        def run(arrays: dict[int, Any], seeds: list[Any], directions: list[Any]) -> list[Any]:
            def seeded(*leaves: Any) -> Any:
                results = function(arrays | dict(zip(task.leaves, leaves, strict=True)))
                return [results[each] for each in task.seeds], results

            def gradients(*leaves: Any) -> Any:
                _, pull_back, results = jax.vjp(seeded, *leaves, has_aux=True)
                return list(pull_back(seeds)), results

            leaves = [arrays[each] for each in task.leaves]
            if not directions:
                first, results = gradients(*leaves)
                return [*results, *first]
            first, pull_back, results = jax.vjp(gradients, *leaves, has_aux=True)
            return [*results, *first, *pull_back(directions)]

        given = jax.device_put((_arrays(task.args), [*task.seeds.values()], [*task.directions]))
        compiled = jax.jit(run)
        return lambda: list(jax.block_until_ready(compiled(*given)))

    def checks(self, code: OpCode) -> Iterator[tuple[str, Check]]:
        yield "jax.vmap", partial(self._vmap, code)

    def _vmap(self, code: OpCode, args: Arguments) -> None:
        function, arrays = self._function(code, args), _arrays(args)
        expected = function(arrays)
        for position, array in arrays.items():
            mapped = jax.vmap(lambda one, at=position: function(arrays | {at: one}), -1)
            for found, each in zip(mapped(jnp.stack([array] * 2, -1)), expected, strict=True):
                np.testing.assert_allclose(
                    np.array(found, float), np.array([each] * 2, float), 1e-5
                )


def _arrays(args: Arguments) -> dict[int, Any]:
    return {i: each for i, each in enumerate(args) if isinstance(each, np.ndarray)}
