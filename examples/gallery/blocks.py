"""A Mamba block, a Llama block, and a language model made of either.

Each takes `ops`, which is the module that `load_ops` makes of ops.yaml, or else `unfused`.
A block returns its output and the residual stream apart, so that the next norm can add the two.
"""

from types import ModuleType

import numpy as np

import gradsmith as gs
from gradsmith import Tensor, nn
from gradsmith.nn.initializer import Assign, Constant, Uniform


def _linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias_attr=False)


class MambaBlock(nn.Layer):
    """A causal convolution and a selective scan, with the gated norm of Mamba-2."""

    def __init__(self, ops: ModuleType, width: int, states: int = 8) -> None:
        super().__init__()
        self.ops, self.states = ops, states
        inner = 2 * width
        self.norm = self.create_parameter([width], Constant(1.0))
        self.to_x, self.to_gate = _linear(width, inner), _linear(width, inner)
        self.taps = self.create_parameter([inner, 4], Uniform(-0.5, 0.5))
        self.tap_bias = self.create_parameter([inner], Constant(0.0))
        self.select = _linear(inner, inner + 2 * states)
        rates = np.tile(np.arange(1, states + 1) / states, (inner, 1))
        self.log_rates = self.create_parameter([inner, states], Assign(np.log(rates)))
        self.skip = self.create_parameter([inner], Constant(1.0))
        self.gate_norm = self.create_parameter([inner], Constant(1.0))
        self.project = _linear(inner, width)

    def forward(self, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        x, residual = self.ops.add_rms_norm(x, residual, self.norm)
        # The convolution and the scan have time as their last axis.
        u = self.ops.causal_conv1d(self.to_x(x).mT, self.taps, self.tap_bias)
        delta, b, c = gs.split(self.select(u.mT).mT, [-1, self.states, self.states], axis=1)
        y = self.ops.selective_scan(u, delta, -self.log_rates.exp(), b, c, self.skip)
        y = self.ops.gated_group_rms_norm(y.mT, self.to_gate(x), self.gate_norm)
        return self.project(y), residual


class LlamaBlock(nn.Layer):
    """Causal attention with rotary embeddings, and a gated MLP, whose gate is GELU as in Gemma."""

    def __init__(self, ops: ModuleType, width: int, heads: int = 2) -> None:
        super().__init__()
        self.ops, self.heads = ops, heads
        self.attention_norm = self.create_parameter([width], Constant(1.0))
        self.to_qkv, self.project = _linear(width, 3 * width), _linear(width, width)
        self.mlp_norm = self.create_parameter([width], Constant(1.0))
        self.gate, self.up = _linear(width, 2 * width), _linear(width, 2 * width)
        self.down = _linear(2 * width, width)

    def attend(self, x: Tensor) -> Tensor:
        batch, steps, width = x.shape
        size = width // self.heads
        qkv = self.to_qkv(x).reshape([batch, steps, 3, self.heads, size])
        q, k, v = gs.unbind(qkv.transpose([2, 0, 3, 1, 4]))
        frequencies = 1e4 ** (-np.arange(0, size, 2) / size)
        angles = gs.to_tensor(np.outer(np.arange(steps), frequencies), x.dtype)
        q, k = (self.ops.rope(each, angles.cos(), angles.sin()) for each in (q, k))
        weights = self.ops.causal_softmax(q @ k.mT, scale=size**-0.5)
        mixed: Tensor = self.project((weights @ v).transpose([0, 2, 1, 3]).flatten(2))
        return mixed

    def forward(self, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        x, residual = self.ops.add_rms_norm(x, residual, self.attention_norm)
        x, residual = self.ops.add_rms_norm(self.attend(x), residual, self.mlp_norm)
        return self.down(self.ops.geglu(self.gate(x), self.up(x))), residual


BLOCKS = {"mamba": MambaBlock, "llama": LlamaBlock}


class LanguageModel(nn.Layer):
    def __init__(
        self, ops: ModuleType, block: str, vocabulary: int, width: int = 32, layers: int = 2
    ) -> None:
        super().__init__()
        self.ops = ops
        self.embedding = nn.Embedding(vocabulary, width)
        self.blocks = nn.LayerList([BLOCKS[block](ops, width) for _ in range(layers)])
        self.norm = self.create_parameter([width], Constant(1.0))
        self.head = _linear(width, vocabulary)

    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        """Returns the mean loss over the positions whose label is not -100."""
        x = self.embedding(tokens)
        residual = gs.zeros_like(x)
        for block in self.blocks:
            x, residual = block(x, residual)
        x, _ = self.ops.add_rms_norm(x, residual, self.norm)
        losses: Tensor = self.ops.cross_entropy_z(self.head(x), labels, smoothing=0.01)
        return losses.sum() / (labels != -100).sum()
