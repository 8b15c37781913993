# Between them, these ops have every kind of stage, read and write that a loop nest can have.
- op: norm
  args: (Tensor x, Tensor weight, Tensor keep)
  output: (Tensor normed, Tensor spread)
  shapes: {x: ... c, weight: c, keep: ... c, normed: ... c, spread: ...}
  dtypes: {default: floats, keep: bool}
  rowwise: |
    h = tanh(where(keep, x, 0))
    h * rsqrt(row_mean(h * h) + 1) * weight, row_max(x) - row_min(x)
- op: pairs
  args: (Tensor x, Tensor y)
  shapes: {x: ... i 2, y: ... j 2, out: ... i}
  rowwise: row_sum(1 / (1 + square(x[0] - y[0]) + square(x[1] - y[1])), "j")
- op: states
  args: (Tensor u, Tensor a)
  shapes: {u: ... t d, a: s d, out: ... t d}
  rowwise: row_sum(row_scan(tanh(a), u, "t"), "s")
- op: stencil
  args: (Tensor u, int n)
  shapes: {u: ... y x, out: ... y x}
  rowwise: |
    row_shift(row_shift(u * u, n, "x", edge="wrap"), -1, "y") + row_shift(u, n, "y", edge="wrap")
- op: noisy
  args: (Tensor x)
  elementwise: x * rand_like(x)
- op: buckets
  args: (Tensor x, Tensor size)
  output: (Tensor bucket, Tensor last, Tensor codes)
  shapes: {x: ... c, size: ..., bucket: ... c, last: ..., codes: ... c}
  dtypes: {default: floats, size: integers, bucket: int32, last: int64, codes: float8_e4m3fn}
  rowwise: |
    (int(x) + row_index()) // size, row_max(row_index() * size), x
  backward: none
- op: turn
  args: (Tensor point, float rate)
  shapes: {point: ... 2, out: ... 2}
  elementwise: |
    [point[0] - rate * point[1], point[1] + rate * point[0]]
  backward: none
  inplace: point
  update: true
# The tables of this one do not fit the kernel's arguments.
- op: mirror
  args: (Tensor x)
  shapes: {x: ... 48, out: ... 48}
  elementwise: |
    [x[47 - k] for k in range(48)]
  backward: none
# These two are no nests, but their backward kernels become nests for an input that is broadcast.
- op: gate
  args: (Tensor x, Tensor y)
  elementwise: x * tanh(y)
- op: weighted
  args: (Tensor x, Tensor y)
  rowwise: softmax(x * y) * row_sum(y)
