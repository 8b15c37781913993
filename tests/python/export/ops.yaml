- op: swiglu
  args: (Tensor gate, Tensor up, float scale = 1.0)
  doc: "Gates `up`. This ends in a backslash \\"
  elementwise: gate * sigmoid(gate) * up * scale
  inplace: gate

- op: pick
  args: (Tensor x, Tensor index)
  shapes: {x: ... v, index: ..., out: ...}
  dtypes: {default: floats, index: integers}
  rowwise: row_at(x * x, index)
  samples: {x: [2, 3], index: {values: [2, 0], dtype: int64}}

- op: gated_product
  args: (Tensor x, Tensor w)
  composite: swiglu(x @ w, 2)
  samples: {x: [2, 3], w: [3, 2]}

- op: mirror
  args: (Tensor x)
  infer: first_half(x)
  kernel: mirror
  devices: [cpu]
  backward: none
