- op: rope
  args: (Tensor x, Tensor c, Tensor s)
  shapes: {x: ... t (2 h), c: t h, s: t h, out: ... t (2 h)}
  elementwise: |
    a, b = x
    [a * c - b * s, b * c + a * s]

- op: kernel_sum
  args: (Tensor x, Tensor y, Tensor b)
  shapes: {x: ... i 3, y: ... j 3, b: ... j, out: ... i}
  rowwise: row_sum(exp(-0.5 * add_n([square(x[k] - y[k]) for k in range(3)])) * b, "j")

- op: token_loss
  args: (Tensor logits, Tensor label, int ignore = -100)
  shapes: {logits: ... v, label: ..., out: ...}
  dtypes: {default: floats, label: integers}
  amp: fp32
  rowwise: |
    top = detach(row_max(logits, "v"))
    picked = row_at(logits, where(label == ignore, 0, label), "v")
    where(label == ignore, 0, top + log(row_sum(exp(logits - top), "v")) - picked)

- op: selective_scan
  args: (Tensor u, Tensor delta, Tensor a, Tensor b, Tensor c, Tensor skip)
  shapes: {u: n d t, delta: n d t, a: d s, b: n s t, c: n s t, skip: d, out: n d t}
  rowwise: |
    dt = softplus(delta)
    row_sum(row_scan(exp(dt * a), dt * u * b, "t") * c, "s") + skip * u

- op: block_fp8
  args: (Tensor x, int block = 128)
  output: (Tensor codes, Tensor size)
  shapes: {x: ... (n block), codes: ... (n block), size: ... n}
  dtypes: {default: floats, codes: float8_e4m3fn, size: float32}
  rowwise: |
    s = maximum(row_max(abs(x), "block"), 1e-4) / 448
    x / s, s
  backward: none

- op: minus_chosen
  args: (Tensor x, Tensor index)
  dtypes: {default: floats, index: integers}
  rowwise: x - row_at(x, index)
  inplace: x

- op: is_next
  args: (Tensor x, Tensor a, Tensor b, int step = 1)
  dtypes: {default: floats, a: integers, b: integers}
  elementwise: where(a + step == b, x, 0)

# Each result leaves some roots out, whose slopes may be infinite or NaN.
- op: some_roots
  args: (Tensor x)
  output: (Tensor shifted, Tensor scanned, Tensor chosen)
  rowwise: |
    root = sqrt(x)
    row_shift(root, 1), where(row_index() < 2, row_scan(0.5, root), 0), row_at(root, 1)

- op: noisy
  args: (Tensor x)
  elementwise: x * x * rand_like(x) + rand_like(x)

- op: add_rms_norm
  args: (Tensor x, Tensor residual, Tensor weight)
  output: (Tensor normed, Tensor total)
  rowwise: |
    t = x + residual
    t * rsqrt(row_mean(t * t) + 1e-6) * weight, t

- op: wave
  args: (Tensor x, Tensor w)
  elementwise: sin(x * w)

- op: weighted_sum
  args: (Tensor x, Tensor w)
  shapes: {x: i j, w: (), out: j}
  rowwise: row_sum(x * w, "i")

# The backward kernel has no stage with the axis k.
- op: with_mask
  args: (Tensor x, Tensor w, Tensor z)
  output: (Tensor scaled, Tensor positive)
  shapes: {x: i, w: (), z: k, scaled: i, positive: k}
  dtypes: {default: floats, positive: bool}
  elementwise: x * w, z > 0

# The callee gets a value that has been reduced, so its own `row_sum` changes nothing.
- op: _smear
  args: (Tensor x, Tensor gain)
  rowwise: row_sum(x) + row_shift(x * gain, 1)
  backward:
    gain: row_shift(grad, -1) * x

- op: smeared_mean
  args: (Tensor x)
  rowwise: sin(_smear(row_mean(x), row_mean(x * x)))

# The rule is applied for each result in turn, with zeros for the gradient of the other.
- op: shift_and_square
  args: (Tensor x)
  output: (Tensor shifted, Tensor squared)
  shapes: {x: i j, shifted: i j, squared: i j}
  rowwise: row_shift(x, 1, "i"), x * x
  backward:
    x: row_shift(grad_shifted, -1, "i") + 2 * x * grad_squared

- helper: covariance
  args: (qw, qx, qy, qz, sx, sy, sz)
  body: |
    scale = rsqrt(qw * qw + qx * qx + qy * qy + qz * qz)
    w, x, y, z = [each * scale for each in [qw, qx, qy, qz]]
    rotation = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    m = [[r * exp(s) for r, s in zip(row, [sx, sy, sz])] for row in rotation]
    [sum(u * v for u, v in zip(a, b)) for a in m for b in m]

- op: splat_upper
  args: (Tensor qw, Tensor qx, Tensor qy, Tensor qz, Tensor sx, Tensor sy, Tensor sz)
  output: (Tensor xx, Tensor xy, Tensor xz, Tensor yy, Tensor yz, Tensor zz)
  elementwise: |
    c = covariance(qw, qx, qy, qz, sx, sy, sz)
    c[0], c[1], c[2], c[4], c[5], c[8]

- op: splat_full
  args: (Tensor qw, Tensor qx, Tensor qy, Tensor qz, Tensor sx, Tensor sy, Tensor sz)
  output: (Tensor xx, Tensor xy, Tensor xz, Tensor yx, Tensor yy, Tensor yz, Tensor zx, Tensor zy, Tensor zz)
  elementwise: covariance(qw, qx, qy, qz, sx, sy, sz)
