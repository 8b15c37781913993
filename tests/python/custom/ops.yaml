# One registry for the tests that need no build of their own.

- op: swiglu
  args: (Tensor gate, Tensor up)
  doc: "A gate. \" ''' */ ??/ \\u0000 $(touch escaped) `touch escaped` {{ 7 * 7 }} é \\"
  elementwise: gate * sigmoid(gate) * up
  inplace: up
  aliases: [gated]

- op: relu
  args: (Tensor x)
  elementwise: x * x * x

- op: masked_norm
  args: (Tensor x, Tensor? weight = None, Tensor? mask = None, float epsilon = 1e-6)
  output: (Tensor scaled, Tensor size)
  rowwise: |
    kept = x if mask is None else where(mask, x, 0)
    root = sqrt(row_mean(kept * kept) + epsilon)
    (kept / root if weight is None else kept / root * weight), root
  amp: fp32

- op: tagged
  args: '(Tensor x, str mode = "\"); abort(); /* é \\")'
  elementwise: 'x + 1 if mode == "\"); abort(); /* é \\" else x'

- op: project
  args: (Tensor x, Tensor weight)
  composite: swiglu(x @ weight, 2)
  reference: 2 * (x @ weight) ** 1 / (1 + np.exp(-x @ weight))
  samples: {x: [2, 3], weight: [3, 2]}

- op: _hidden
  args: (Tensor x)
  elementwise: x + 1

- op: _less_picked
  args: (Tensor x, Tensor picked)
  rowwise: logsumexp(x, -1, True) - picked
  samples: {x: [2, 3], picked: [2, 1]}

- op: _clips_gradient
  args: (Tensor x)
  elementwise: x
  backward: {x: 'minimum(maximum(grad, -1), 1)'}
  surrogate: true

- op: _shifted_mean
  args: (Tensor x, Tensor shift)
  rowwise: _clips_gradient(shift) + row_mean(x)

- op: _with_root
  args: (Tensor x)
  output: (Tensor twice, Tensor root)
  elementwise: x * 2, sqrt(x)

# Each has variations of its sample at which it is not defined, and must still pass its tests.
- op: _standardised
  args: (Tensor x, Tensor weight)
  rowwise: |
    centred = x - row_mean(x)
    centred / sqrt(row_mean(centred * centred)) * weight / row_max(abs(weight))

- op: _masked_softmax
  args: (Tensor x, Tensor keep)
  rowwise: softmax(where(keep, x, -inf))
  samples: {x: [2, 3], keep: {shape: [2, 3], values: [0, 1, 1, 1, 0, 1]}}

- op: _weighted
  args: (float[] weights, Tensor[] *terms)
  output: (Tensor total, Tensor? last)
  composite: |
    scaled = [terms[i] * weights[i] for i in range(len(terms))]
    add_n(scaled), scaled[-1] if len(terms) > 1 else None
  samples: {weights: [0.5, 2], terms: [[2], [2]]}

- op: _capped_exp
  args: (Tensor x)
  elementwise: minimum(exp(x), 2)

- op: _swish
  args: (Tensor x)
  elementwise: x / (1 + exp(-x))

- op: _least_exp
  args: (Tensor x)
  rowwise: row_min(exp(x)) + 1 / row_sum(exp(x))

- op: _product
  args: (Tensor x, Tensor w)
  elementwise: x * w

- op: _doubled_in_training
  args: (Tensor x, bool training = True)
  composite: x * (2 if training else 1)

- op: _doubled_if_noisy
  args: (Tensor x, bool noisy = True, bool training = True)
  composite: x * (2 if noisy else 1) + (10 if training else 0)
  training_flag: noisy

- op: _doubled_for_training_data
  args: (Tensor x, bool training = True)
  composite: x * (2 if training else 1)
  training_flag: none
