"""The ATen ops of the benchmark's models, as a user of JAX would write them.

A method has its op's name and arguments, but only those arguments that the models use.
"""

import importlib
import operator
from collections.abc import Sequence
from typing import Any

Ints = Sequence[int]
CHANNELS_LAST = ("NHWC", "OIHW", "NHWC")


class JaxOps:
    """It serves one trace, in which each dropout splits a new key from `key`."""

    add, sub, mul = map(staticmethod, (operator.add, operator.sub, operator.mul))
    eq, le = map(staticmethod, (operator.eq, operator.le))

    def __init__(self, key: Any) -> None:
        self._key, self._jax = key, importlib.import_module("jax")
        self._jnp, self._lax, self._nn = self._jax.numpy, self._jax.lax, self._jax.nn
        self.relu, self.relu6, self.silu = self._nn.relu, self._nn.relu6, self._nn.silu
        self.tanh, self.where, self.stack = self._jnp.tanh, self._jnp.where, self._jnp.stack
        self.reshape = self.view = self._jnp.reshape
        self.cat = self.concat = self._jnp.concatenate
        self.transpose, self.unsqueeze = self._jnp.swapaxes, self._jnp.expand_dims
        self.chunk = self._jnp.split

    def arange(self, end: int, **placement: Any) -> Any:
        return self._jnp.arange(end)

    def zeros(self, shape: Ints, **placement: Any) -> Any:
        return self._jnp.zeros(shape)

    def flatten(self, x: Any, first: int = 0, last: int = -1) -> Any:
        return x.reshape(*x.shape[:first], -1, *x.shape[last % x.ndim + 1 :])

    def unbind(self, x: Any, axis: int = 0) -> Any:
        return self._jnp.unstack(x, axis=axis)

    def select(self, x: Any, axis: int, index: int) -> Any:
        return self._lax.index_in_dim(x, index, axis, keepdims=False)

    def slice(self, x: Any, axis: int, start: int, end: int) -> Any:
        return self._lax.slice_in_dim(x, start, min(end, x.shape[axis]), axis=axis)

    def alias(self, x: Any) -> Any:
        return x

    def index(self, x: Any, indices: Sequence[Any]) -> Any:
        return x[tuple(indices)]

    def embedding(self, table: Any, ids: Any) -> Any:
        return table[ids]

    def index_select(self, x: Any, axis: int, index: Any) -> Any:
        return self._jnp.take(x, index, axis, mode="clip")

    def index_add(self, x: Any, axis: int, index: Any, values: Any) -> Any:
        return x.at[(*[slice(None)] * axis, index)].add(values)

    def gelu(self, x: Any) -> Any:
        return self._nn.gelu(x, approximate=False)

    def hardtanh(self, x: Any, low: float, high: float) -> Any:
        return self._jnp.clip(x, low, high)

    def dropout(self, x: Any, rate: float, training: bool) -> Any:
        if not (training and rate):
            return x
        self._key, key = self._jax.random.split(self._key)
        return self.where(self._jax.random.bernoulli(key, 1 - rate, x.shape), x / (1 - rate), 0)

    def linear(self, x: Any, weight: Any, bias: Any = None) -> Any:
        product = self._jnp.einsum("...i,oi->...o", x, weight)
        return product if bias is None else product + bias

    def conv2d(
        self,
        x: Any,
        weight: Any,
        bias: None = None,
        stride: Ints = (1, 1),
        padding: Ints = (0, 0),
        dilation: Ints = (1, 1),
        groups: int = 1,
    ) -> Any:
        """XLA's convolutions want the channels last. It cancels the transposes between layers."""
        pads = [(each, each) for each in padding]
        y = self._lax.conv_general_dilated(
            x.transpose(0, 2, 3, 1), weight, stride, pads, None, dilation, CHANNELS_LAST, groups
        )
        return y.transpose(0, 3, 1, 2)

    def conv_transpose2d(self, x: Any, weight: Any, bias: None, stride: Ints) -> Any:
        """The stride is the kernel's size, so each pixel becomes a patch of its own."""
        y = self._jnp.einsum("nihw,iokl->nohkwl", x, weight)
        return y.reshape(*y.shape[:2], x.shape[2] * stride[0], x.shape[3] * stride[1])

    def max_pool2d(self, x: Any, size: Ints, stride: Ints = (), padding: Ints = (0, 0)) -> Any:
        pads = [(each, each) for each in (0, 0, *padding)]
        window, strides = (1, 1, *size), (1, 1, *(stride or size))
        return self._lax.reduce_window(x, -self._jnp.inf, self._lax.max, window, strides, pads)

    def adaptive_avg_pool2d(self, x: Any, size: Ints) -> Any:
        return x.mean((2, 3)).reshape(*x.shape[:2], *size)

    def batch_norm(self, x: Any, weight: Any, bias: Any, mean: Any, var: Any, *options: Any) -> Any:
        training, _, epsilon, _ = options
        if training:
            mean, var = x.mean((0, 2, 3)), x.var((0, 2, 3))
        scale = weight * self._lax.rsqrt(var + epsilon)
        return (x - mean[:, None, None]) * scale[:, None, None] + bias[:, None, None]

    def group_norm(
        self, x: Any, groups: int, weight: Any, bias: Any, epsilon: float = 1e-5, *_: Any
    ) -> Any:
        y = self._nn.standardize(x.reshape(len(x), groups, -1), epsilon=epsilon)
        return y.reshape(x.shape) * weight[:, None, None] + bias[:, None, None]

    def layer_norm(
        self, x: Any, shape: Ints, weight: Any, bias: Any, epsilon: float = 1e-5, *_: Any
    ) -> Any:
        return self._nn.standardize(x, epsilon=epsilon) * weight + bias

    def rms_norm(self, x: Any, shape: Ints, weight: Any, epsilon: float) -> Any:
        wide = x.astype("float32")
        scale = self._lax.rsqrt((wide * wide).mean(-1, keepdims=True) + epsilon)
        return (wide * scale).astype(x.dtype) * weight

    def scaled_dot_product_attention(
        self,
        queries: Any,
        keys: Any,
        values: Any,
        mask: Any = None,
        rate: float = 0,
        is_causal: bool = False,
        enable_gqa: bool = False,
    ) -> Any:
        """It is written out, since `jax.nn.dot_product_attention` has no dropout."""
        batch, _, length, depth = queries.shape
        grouped = queries.reshape(batch, keys.shape[1], -1, length, depth)
        scores = self._jnp.einsum("bhgqd,bhkd->bhgqk", grouped, keys) * depth**-0.5
        if is_causal:
            mask = self._jnp.tri(length, dtype=bool)
        if mask is not None:
            scores = self.where(mask[..., None, :, :], scores, -self._jnp.inf)
        weights = self.dropout(self._nn.softmax(scores), rate, True)
        return self._jnp.einsum("bhgqk,bhkd->bhgqd", weights, values).reshape(queries.shape)

    def lstm(self, x: Any, state: Sequence[Any], weights: Sequence[Any], *_: Any) -> Any:
        weight_ih, weight_hh, bias_ih, bias_hh = weights
        sigmoid = self._nn.sigmoid

        def step(state: tuple[Any, Any], gates: Any) -> Any:
            h, c = state
            i, f, g, o = self.chunk(gates + self.linear(h, weight_hh), 4, -1)
            c = sigmoid(f) * c + sigmoid(i) * self.tanh(g)
            h = sigmoid(o) * self.tanh(c)
            return (h, c), h

        gates = self.linear(x, weight_ih, bias_ih + bias_hh)
        (h, c), outputs = self._lax.scan(step, (state[0][0], state[1][0]), gates)
        return outputs, h[None], c[None]

    def gru(self, x: Any, state: Any, weights: Sequence[Any], *_: Any) -> Any:
        weight_ih, weight_hh, bias_ih, bias_hh = weights

        def step(h: Any, gates: Any) -> Any:
            x_r, x_z, x_n = self.chunk(gates, 3, -1)
            h_r, h_z, h_n = self.chunk(self.linear(h, weight_hh, bias_hh), 3, -1)
            candidate = self.tanh(x_n + self._nn.sigmoid(x_r + h_r) * h_n)
            h = candidate + self._nn.sigmoid(x_z + h_z) * (h - candidate)
            return h, h

        h, outputs = self._lax.scan(step, state[0], self.linear(x, weight_ih, bias_ih))
        return outputs, h[None]

    def cross_entropy_loss(self, logits: Any, labels: Any) -> Any:
        return -self._jnp.take_along_axis(self._nn.log_softmax(logits), labels[:, None], 1).mean()

    def broadcast_tensors(self, arrays: Sequence[Any]) -> Any:
        return self._jnp.broadcast_arrays(*arrays)

    def mse_loss(self, x: Any, y: Any) -> Any:
        return ((x - y) ** 2).mean()
