# The formulas of fused.py, as a user would give them to `load_ops`.
- op: gelu
  args: (Tensor x)
  elementwise: 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))

- op: swiglu
  args: (Tensor gate, Tensor up)
  elementwise: gate * sigmoid(gate) * up

- op: rms_norm
  args: (Tensor x, Tensor weight)
  rowwise: x * rsqrt(row_mean(x * x) + 1e-6) * weight
