"""Trains for a long time, with failing calls in between, and watches memory and references."""

from __future__ import annotations

import gc
import io
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

import gradsmith as gs
from gradsmith import nn

from .gauges import Finding, resident_bytes

# Allocators settle within this much. Over 100,000 steps it is 5 bytes each.
_SPARE_BYTES = 512 << 10
_SPARE_BLOCKS = 50
_WARMING_STEPS = 500


class _Refusal(Exception):
    """What a callback raises."""


def _refuse(*args: object) -> Any:
    raise _Refusal


class _FailsBackward(gs.autograd.PyLayer):
    @staticmethod
    def forward(ctx: Any, x: gs.Tensor) -> gs.Tensor:
        ctx.save_for_backward(x)
        return x * 2

    backward = staticmethod(_refuse)


class _Training:
    def __init__(self) -> None:
        self.net = nn.Sequential(
            nn.Linear(8, 16), nn.LayerNorm(16), nn.GELU(), nn.Dropout(0.1), nn.Linear(16, 4)
        )
        self.adam = gs.optimizer.AdamW(
            1e-3, parameters=self.net.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0)
        )
        self.scaler = gs.amp.GradScaler()
        self.array = np.random.default_rng(0).normal(size=(16, 8)).astype("float32")
        self.labels = gs.arange(16) % 4
        self.shape, self.number = [7, -1], 12345.678
        with tempfile.TemporaryDirectory() as folder:
            gs.jit.save(
                lambda h: (h * h).mean() + h[:, self.labels[:2]].sum() * 0,
                f"{folder}/model",
                [gs.static.InputSpec([None, None])],
            )
            self.replayed = gs.jit.load(f"{folder}/model")
        gs.save(self.net.state_dict(), file := io.BytesIO())
        self.damaged = file.getvalue()[:-1] + b"\xff"
        self.failures = self._failures()

    def watched(self) -> list[object]:
        """What calls take, or give, again and again."""
        own = [self.net, self.adam, self.array, self.labels, self.shape, self.number, _refuse]
        return [*own, *self.net.parameters(), gs.float32, gs.Tensor, _FailsBackward, _Refusal]

    def _failures(self) -> list[tuple[type[Exception], Callable[[Any], object]]]:
        def overwritten(h: gs.Tensor) -> None:
            y = h.exp()
            y[0] = self.number
            y.backward()

        def hooked(h: gs.Tensor) -> None:
            (y := h * 2).register_hook(_refuse)
            y.backward()

        return [
            (TypeError, lambda h: h.sum(self.number)),
            (TypeError, lambda h: gs.concat([h, self.shape])),  # type: ignore[list-item]
            (ValueError, lambda h: h.reshape(self.shape)),
            (ValueError, lambda h: h + self.array),
            (ValueError, lambda h: gs.to_tensor([self.shape, self.number])),
            (IndexError, lambda h: h[self.labels, self.shape[0]]),
            (IndexError, lambda h: nn.functional.cross_entropy(h, self.labels + 1)),
            (ZeroDivisionError, lambda h: self.labels // 0),
            (MemoryError, lambda h: h.expand([2**50, 16, 4]).exp()),
            (RuntimeError, lambda h: self.net.parameters()[0].add_(self.number)),
            (RuntimeError, overwritten),
            (_Refusal, hooked),
            (_Refusal, lambda h: _FailsBackward.apply(h).backward()),
            (_Refusal, lambda h: gs.autograd.recompute(_refuse, h)),
            (ValueError, lambda h: gs.load(io.BytesIO(self.damaged))),
        ]

    def step(self, number: int) -> None:
        with gs.amp.auto_cast(enable=number % 2 == 1, dtype="bfloat16"):
            logits = self.net(gs.to_tensor(self.array))
        logits = logits.astype(gs.float32)
        error, call = self.failures[number % len(self.failures)]
        try:
            call(logits)
        except error:
            pass
        else:
            raise AssertionError(f"call {number % len(self.failures)} raised no {error.__name__}")
        loss = nn.functional.cross_entropy(logits, self.labels) + self.replayed(logits)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.adam)
        self.scaler.update()
        self.adam.clear_grad()
        loss.item()


def check(steps: int = 100_000) -> list[Finding]:
    training = _Training()
    watched = training.watched()

    def after(count: int) -> tuple[int, int, list[int]]:
        for number in range(count):
            training.step(number)
        gc.collect()
        sys._clear_type_cache()  # It keeps the last 4096 names that were looked up.
        return resident_bytes(), sys.getallocatedblocks(), list(map(sys.getrefcount, watched))

    before, now = after(_WARMING_STEPS), after(steps)
    grown, blocks = now[0] - before[0], now[1] - before[1]
    changed = [
        type(x).__name__ for x, a, b in zip(watched, before[2], now[2], strict=True) if a != b
    ]
    return [
        Finding(f"memory over {steps:,} steps", f"{grown >> 10:+} KiB", grown < _SPARE_BYTES),
        Finding("Python's blocks", f"{blocks:+}", blocks < _SPARE_BLOCKS),
        Finding(f"references to {len(watched)} objects", f"changed: {changed}", not changed),
    ]
