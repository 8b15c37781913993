# Rules for several inputs, and composites with a `backward`. test_rules.py has the kernels.
- op: product
  args: (Tensor x, Tensor w, Tensor? bias = None)
  infer: same_as(x)
  kernel: product
  devices: [cpu]
  backward:
    x, w, bias: product_grads(grad, x, w, bias is not None)
  dtypes: float64
  reference: x * w + (0 if bias is None else bias)
  samples: [{x: [3], w: [3]}, {x: [3], w: [3], bias: [3]}]

- op: product_grads
  args: (Tensor seed, Tensor x, Tensor w, bool biased)
  output: (Tensor for_x, Tensor for_w, Tensor? for_bias)
  composite: |
    _ = tick()
    seed * w, seed * x, seed if biased else None

- op: tick
  args: ()
  doc: Counts its own calls.
  infer: counter()
  kernel: tick

- op: only_on_cuda
  args: (Tensor x)
  infer: same_as(x)
  kernel: only_on_cuda
  devices: cuda
  backward: none

- op: fused_wave
  args: (Tensor x, Tensor w, Tensor? shift = None)
  elementwise: sin(x * w if shift is None else x * w + shift)
  backward:
    w, shift, x: |
      slope = grad * cos(x * w if shift is None else x * w + shift)
      slope * x, slope, slope * w

- op: growth
  args: (Tensor x, Tensor rate, bool negated = False)
  composite: exp(x * rate) * (-1 if negated else 1)
  backward:
    x, rate: |
      slope = grad * out
      slope * rate, slope * x
  inplace: x

- op: softened
  args: (Tensor x)
  composite: logaddexp(x, 0)
  backward: {x: -grad * expm1(-out)}

- op: linear_loss
  args: (Tensor x, Tensor w, Tensor label)
  composite: |
    logits = x @ w
    logsumexp(logits, -1) - sum(logits * one_hot(label, shape(w)[1]), -1)
  backward:
    x, w: |
      logits = x @ w
      slope = (softmax(logits, -1) - one_hot(label, shape(w)[1])) * unsqueeze(grad, -1)
      matmul(slope, w, transpose_y=True), matmul(x, slope, transpose_x=True)
  dtypes: {default: [float32, float64], label: int64}
  samples: {x: [3, 2], w: [2, 4], label: {values: [3, 0, 1], dtype: int64}}

- op: chunked_loss
  args: (Tensor x, Tensor w, int chunk = 2)
  composite: |
    parts = []
    for start in range(0, shape(x)[0], chunk):
        parts.append(logsumexp(x[start:start + chunk] @ w, -1))
    concat(parts)
  backward:
    x, w: |
      for_x = zeros_like(x)
      for_w = zeros_like(w)
      for start in range(0, shape(x)[0], chunk):
          rows = x[start:start + chunk]
          slope = softmax(rows @ w, -1) * unsqueeze(grad[start:start + chunk], -1)
          copy_(for_x[start:start + chunk], matmul(slope, w, transpose_y=True))
          for_w += matmul(rows, slope, transpose_x=True)
      for_x, for_w
  dtypes: [float32, float64]
  reference: np.log(np.exp(x @ w).sum(-1))
  samples: {x: [5, 2], w: [2, 3]}

- op: projected
  args: (Tensor x, Tensor w)
  composite: square(x @ w)
  backward: &projected {x: 'matmul(2 * grad * (x @ w), w, transpose_y=True)', w: none}
  samples: {x: [3, 2], w: [2, 4]}

- op: projected_low
  args: (Tensor x, Tensor w)
  composite: square(x @ w)
  backward: *projected
  amp: low
  samples: {x: [3, 2], w: [2, 4]}

- op: powers
  args: (Tensor x, bool cubed = True)
  output: (Tensor second, Tensor? third, Tensor first)
  composite: x * x, x * x * x if cubed else None, x
  backward:
    x: |
      lower = grad_first + 2 * x * grad_second
      lower if grad_third is None or third is None else lower + 3 * grad_third * third / x
  samples: {x: {range: [0.5, 2]}}

- op: scaled_all
  args: (Tensor[] items, Tensor scale)
  output: (Tensor[] out)
  composite: '[items[i] * scale for i in range(len(items))]'
  backward:
    items: '[grad[i] * scale for i in range(len(items))]'
    scale: add_n([sum(grad[i] * items[i]) for i in range(len(items))])
  samples: {items: [[2], [2, 3]], scale: []}

- op: reversed_gradient
  args: (Tensor x)
  composite: reshape(x, [-1])
  backward: {x: '-reshape(grad, shape(x))'}
  surrogate: true

- op: twins
  args: (Tensor x)
  output: (Tensor a, Tensor b)
  composite: |
    twice = x * 2
    reshape(twice, shape(x)), twice
  backward: {x: 2 * (grad_a + grad_b)}

- op: sine
  args: (Tensor x)
  output: (Tensor value, Tensor slope, Tensor size)
  composite: sin(x), cos(x), abs(x)
  backward:
    x: |
      _ = grad_size
      grad_value * slope

- op: rounded
  args: (Tensor x)
  composite: round(x)
  backward: {x: grad}
  surrogate: true

- op: thinned
  args: (Tensor x)
  composite: x * rand_like(x)
  backward: {x: grad * rand_like(x)}

- op: noisy
  args: (Tensor x)
  composite: x * 1
  backward: {x: grad * rand_like(grad)}

- op: overwrites
  args: (Tensor x, Tensor total)
  composite: |
    add_(total, x)
    x * 2
  backward: {x: grad * 2, total: none}

- op: steepness
  args: (Tensor x)
  composite: 3 * x * x
  backward: none

- op: cube
  args: (Tensor x)
  composite: x * x * x
  backward: {x: grad * steepness(x)}

- op: forgetful
  args: (Tensor x, Tensor? bias = None)
  composite: x * 1 if bias is None else x + bias
  backward: {x, bias: 'grad, grad if bias is None else None'}
