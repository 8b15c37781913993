# Small ops that between them use the parts of the formula language that the gallery lacks.
- op: swiglu
  args: (Tensor gate, Tensor up)
  doc: 'Gates `up`. """ and \ stay text.'
  elementwise: gate * sigmoid(gate) * up
  inplace: gate
  aliases: gated

- op: grow  # It saves only its result.
  args: (Tensor x)
  elementwise: exp(x)
  inplace: x
  amp: fp32

- op: norm
  args: (Tensor x, Tensor? weight = None, int[]? axis = -1, float eps = 1e-6)
  axis: axis
  rowwise: |
    y = x * rsqrt(row_mean(x * x) + eps)
    y if weight is None else y * weight
  amp: low
  samples: {x: [2, 5], weight: [5]}

- op: spread
  args: (Tensor x)
  output: (Tensor centre, Tensor width, Tensor is_wide)
  rowwise: |
    centre = row_mean(x)
    width = sqrt(row_mean(square(x - centre)))
    centre, width, width > 1

- op: scaled_rows
  args: (Tensor x, Tensor weight, int groups = 2)
  shapes: {x: ... t (groups c), weight: c, out: ... t groups}
  rowwise: |
    assert row_length("t") > 2, "t is too short"
    row_sum(sin(x * weight), "c")
  samples: {x: [2, 3, 4], weight: [2]}

- op: pick
  args: (Tensor x, Tensor index)
  shapes: {x: ... v, index: ..., out: ...}
  dtypes: {default: floats, index: integers}
  rowwise: row_at(x * x, index)
  samples: {x: [2, 3], index: {values: [2, 0], dtype: int64}}

- op: noisy
  args: (Tensor x, float p = 0.5)
  elementwise: where(rand_like(x) < p, 0, x * x) + rand_like(x)
  inplace: x
  reference: none

- op: shaped
  args: >-
    (Tensor x, str mode = "tanh", bool twice = False, float limit = inf, Scalar shift = 0,
    DType dtype = "float64")
  dtypes: {default: floats, out: dtype}
  elementwise: |
    y = tanh(x) if mode == "tanh" else sin(x)
    minimum(2 * y if twice else y, limit) + shift

- op: clipped_gradient
  args: (Tensor x)
  elementwise: x * 1
  backward: {x: "clip(grad, -1, 1)"}
  surrogate: true

- op: rounded
  args: (Tensor x, Tensor scale)
  elementwise: round(x) * scale
  backward: {x: grad * scale, scale: none}
  surrogate: true

- op: count
  args: (Tensor a, Tensor b)
  dtypes: integers
  elementwise: a // b + a
  samples: {a: [4], b: {shape: [4], range: [1, 5]}}

- op: root
  args: (Tensor x)
  dtypes: numbers -> float
  elementwise: where(x > 0, sqrt(x), 0)

- op: name  # Its names mean something else to PyTorch.
  args: (Tensor self, Tensor NoneType, float zero = 0.0)
  output: (Tensor sum, Tensor product)
  elementwise: self + NoneType / zero, self * NoneType
  inplace: [self, NoneType]

- op: times
  args: (Tensor x, Tensor factor)
  elementwise: x * factor
  inplace: x
