# Right ops that are hard on a tester. `gradsmith test` must pass every one.

# Kinks and jumps.
- op: clipped
  args: (Tensor x)
  elementwise: clip(x, -6, 6)
  backward: {x: 'where(abs(x) < 6, grad, 0)'}

- op: huber
  args: (Tensor x, Tensor y, float delta = 5.0)
  elementwise: |
    gap = abs(x - y)
    where(gap < delta, 0.5 * gap * gap, delta * (gap - 0.5 * delta))
  backward: {x: 'grad * clip(x - y, -delta, delta)'}

- op: kink_in_the_sample
  args: (Tensor x)
  elementwise: relu(x) + abs(x - 1)
  samples: {x: {values: [0, 1, -1, 2]}}

- op: fake_quant
  args: (Tensor x, Tensor step)
  elementwise: round(clip(x / step, -8, 7)) * step
  reference: np.round(np.clip(x / step, -8, 7)) * step

- op: sawtooth
  args: (Tensor x)
  elementwise: x * 1000 - floor(x * 1000)

- op: peak_share
  args: (Tensor x)
  rowwise: row_max(x)
  backward: {x: 'where(x == out, grad, 0)'}

# Overflow.
- op: thresholded_softplus
  args: (Tensor x, float beta = 1.0)
  elementwise: where(beta * x > 20, x, log1p(exp(beta * x)) / beta)
  backward: {x: grad * sigmoid(beta * x)}
  reference: np.logaddexp(0, beta * x) / beta

- op: naive_softplus
  args: (Tensor x)
  elementwise: log(1 + exp(x))
  backward: {x: grad * exp(x) / (1 + exp(x))}
  reference: np.logaddexp(0, x)

- op: naive_softmax
  args: (Tensor x)
  rowwise: exp(x) / row_sum(exp(x))
  reference: np.exp(x - x.max(-1, keepdims=True)) / np.exp(x - x.max(-1, keepdims=True)).sum(-1, keepdims=True)

- op: gumbel_density
  args: (Tensor x)
  elementwise: exp(-x - exp(-x))

- op: masked_logits
  args: (Tensor x, Tensor keep)
  elementwise: where(keep, 2 * x, -inf)

# Cancellation, in the op or in its reference.
- op: naive_log_loss
  args: (Tensor x)
  elementwise: -log(1 - sigmoid(x))
  backward: {x: grad * sigmoid(x)}
  reference: np.logaddexp(0, x)

- op: stable_log_loss
  args: (Tensor x)
  elementwise: -log_sigmoid(-x)
  reference: -np.log(1 - 1 / (1 + np.exp(-x)))

- op: cancelling_rule
  args: (Tensor x)
  elementwise: softplus(x)
  backward: {x: grad * exp(x) * (1 - sigmoid(x))}

- op: one_pass_variance
  args: (Tensor x)
  rowwise: row_mean(square(x + 300)) - square(row_mean(x + 300))
  reference: np.var(x, -1, keepdims=True)

- op: series_at_zero
  args: (Tensor x)
  elementwise: where(abs(x) < 1e-3, 0.5 - x * x / 24, (1 - cos(x)) / (x * x))
  reference: 0.5 * np.sinc(x / (2 * np.pi)) ** 2

# Steps that are too long for the function.
- op: fast_wave
  args: (Tensor x)
  elementwise: sin(300 * x * x)

- op: small_range
  args: (Tensor x)
  elementwise: 1 / x
  backward: {x: -grad / (x * x)}
  samples: {x: {range: [0.001, 0.002]}}

# Domains.
- op: right_in_its_range
  args: (Tensor x)
  elementwise: abs(x) + minimum(x, 50)
  backward: {x: 2 * grad}
  samples: {x: {range: [0.5, 50]}}

- op: ranges_differ
  args: (Tensor x, Tensor y)
  elementwise: log(x - y) + sqrt(-y)

# Gradients that are stopped on purpose.
- op: learned_step
  args: (Tensor x, Tensor step)
  elementwise: |
    v = clip(x / step, -8, 7)
    (v + detach(round(v) - v)) * step
  samples: {x: [3, 4], step: {shape: [3, 1], range: [0.1, 0.3]}}

- op: stopped_weight
  args: (Tensor x)
  composite: x * detach(softmax(x, -1))

# Composites round after each op.
- op: upcast_norm
  args: (Tensor x)
  composite: |
    wide = cast(x, "float32")
    cast(wide * rsqrt(mean(wide * wide, -1, True) + 1e-6), dtype(x))
  reference: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
  samples: {x: [2, 3]}

- op: newton_schulz
  args: (Tensor g)
  composite: |
    x = g / (sqrt(sum(g * g)) + 1e-7)
    a = x @ transpose(x, [1, 0])
    y = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
    b = y @ transpose(y, [1, 0])
    3.4445 * y + (-4.775 * b + 2.0315 * b @ b) @ y
  reference: |
    x = g / (np.linalg.norm(g) + 1e-7)
    for _ in range(2):
        a = x @ x.T
        x = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
    x
  samples: {g: [3, 5]}

- op: rounded_composite
  args: (Tensor x)
  composite: round(x * 7.3) / 7.3
  reference: np.round(x * 7.3) / 7.3

- op: noisy
  args: (Tensor x, float p = 0.5)
  composite: where(rand_like(x) < p, 0, x * x / (1 - p))

# References that are less exact than the op, or that flatten a 0-d input.
- op: steep_log_sigmoid
  args: (Tensor x)
  elementwise: log(sigmoid(8 * x))

- op: running_product
  args: (Tensor x)
  composite: exp(cumsum(log_sigmoid(x), -1))
  reference: np.cumprod(1 / (1 + np.exp(-x)), -1)

- op: through_half_precision
  args: (Tensor x)
  composite: cast(cast(x, "float16") * 3, dtype(x))
  reference: 3 * x

- op: reference_fails_on_nothing
  args: (Tensor x)
  elementwise: erf(x)
  reference: np.vectorize(math.erf)(x)

- op: reference_knows_two_reductions
  args: (Tensor x, str reduction = "mean")
  composite: mean(x * x) if reduction == "mean" else sum(x * x)
  backward:
    x: 2 * grad * x / (numel(x) if reduction == "mean" else 1)
  reference: |
    {"mean": np.mean, "sum": np.sum}[reduction](x * x)

- op: tiny_and_right
  args: (Tensor x)
  composite: 1e-10 * (exp(x) - 1 - x)
  backward: {x: 1e-10 * grad * expm1(x)}
