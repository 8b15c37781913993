# The four ops of a Llama-style model that people replace with hand-written kernels.

- op: rms_norm
  args: (Tensor x, Tensor weight, float eps = 1e-6)
  doc: Divides each row by its root mean square, and multiplies it by `weight`.
  rowwise: x * rsqrt(row_mean(x * x) + eps) * weight
  samples: {x: [2, 5], weight: [5]}

- op: rope
  args: (Tensor x, Tensor cos, Tensor sin)
  doc: Rotates each channel of the first half with its twin in the second.
  shapes: {x: ... (2 h), cos: ... h, sin: ... h, out: ... (2 h)}
  elementwise: |
    a, b = x
    [a * cos - b * sin, b * cos + a * sin]

- op: swiglu
  args: (Tensor gate, Tensor up)
  doc: Multiplies `up` by the SiLU of `gate`.
  elementwise: gate * sigmoid(gate) * up

- op: token_loss
  args: (Tensor logits, Tensor label, int ignore = -100)
  doc: Computes each token's cross-entropy, or 0 where the label is `ignore`.
  shapes: {logits: ... v, label: ..., out: ...}
  dtypes: {default: floats, label: integers}
  rowwise: |
    top = detach(row_max(logits))
    picked = row_at(logits, where(label == ignore, 0, label))
    where(label == ignore, 0, top + log(row_sum(exp(logits - top))) - picked)
  amp: fp32
  samples: {logits: [3, 5], label: {values: [4, -100, 0], dtype: int64}}
