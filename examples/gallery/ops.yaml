# Ops that people write by hand for language models, vision, quantisation and simulation.
# All but the last four are one fused kernel forward and one backward, with derived gradients.
# `gradsmith test ops.yaml` checks each against its NumPy reference.

# Activations and norms

- op: geglu
  args: (Tensor gate, Tensor up)
  doc: Multiplies `up` by the GELU of `gate`, in its tanh approximation.
  elementwise: gelu(gate, approximate=True) * up
  reference: |
    inner = math.sqrt(8 / math.pi) * gate * (1 + 0.044715 * gate**2)
    up * gate * np.exp(-np.logaddexp(0, -inner))

- op: dyt
  args: (Tensor x, Tensor alpha, Tensor gamma, Tensor beta)
  doc: Applies dynamic tanh, which stands in for a norm and needs no reduction.
  elementwise: gamma * tanh(alpha * x) + beta
  reference: beta + np.tanh(x * alpha) * gamma
  samples: {x: [2, 5], alpha: [1], gamma: [5], beta: [5]}

- op: add_rms_norm
  args: (Tensor x, Tensor residual, Tensor weight, float eps = 1e-6)
  output: (Tensor normed, Tensor total)
  doc: Adds `x` to the residual stream, and returns the RMS norm of the sum and the sum itself.
  shapes: {x: ... c, residual: ... c, weight: c, normed: ... c, total: ... c}
  rowwise: |
    h = x + residual
    h * rsqrt(row_mean(h * h) + eps) * weight, h
  reference: |
    h = x + residual
    weight * h / np.sqrt(eps + np.square(h).mean(-1, keepdims=True)), h
  samples: {x: [2, 5], residual: [2, 5], weight: [5]}

- op: dropout_add_layer_norm
  args: >-
    (Tensor x, Tensor residual, Tensor weight, Tensor bias, Tensor keep, float p = 0.1,
    float eps = 1e-5)
  output: (Tensor normed, Tensor total)
  doc: Drops `x` where `keep` is false, adds the residual, and returns the sum's layer norm and the sum.
  shapes: {x: ... c, residual: ... c, weight: c, bias: c, keep: ... c, normed: ... c, total: ... c}
  dtypes: {default: floats, keep: bool}
  rowwise: |
    h = where(keep, x * (1 / (1 - p)), 0) + residual
    centred = h - row_mean(h)
    centred * rsqrt(row_mean(centred * centred) + eps) * weight + bias, h
  reference: |
    h = residual + keep * x / (1 - p)
    bias + weight * (h - h.mean(-1, keepdims=True)) / np.sqrt(h.var(-1, keepdims=True) + eps), h
  samples: {x: [2, 5], residual: [2, 5], weight: [5], bias: [5], keep: [2, 5]}

- op: random_dropout_add_layer_norm
  args: (Tensor x, Tensor residual, Tensor weight, Tensor bias, float p = 0.1, float eps = 1e-5)
  output: (Tensor normed, Tensor total)
  doc: Is `dropout_add_layer_norm` with a mask that the kernel draws, and that is never stored.
  rowwise: |
    h = where(rand_like(x) >= p, x * (1 / (1 - p)), 0) + residual
    centred = h - row_mean(h)
    centred * rsqrt(row_mean(centred * centred) + eps) * weight + bias, h
  reference: none
  samples: {x: [2, 5], residual: [2, 5], weight: [5], bias: [5]}

- op: gated_group_rms_norm
  args: (Tensor x, Tensor z, Tensor weight, int groups = 4, float eps = 1e-6)
  doc: Gates `x` by `silu(z)`, and applies the RMS norm to each group of channels, as Mamba-2 does.
  shapes: {x: ... (groups c), z: ... (groups c), weight: (groups c), out: ... (groups c)}
  rowwise: |
    h = x * silu(z)
    h * rsqrt(row_mean(h * h, "c") + eps) * weight
  reference: |
    parts = np.split(x * z / (1 + np.exp(-z)), groups, -1)
    normed = [h / np.sqrt(eps + np.square(h).mean(-1, keepdims=True)) for h in parts]
    weight * np.concatenate(normed, -1)
  samples:
    - {x: [2, 12], z: [2, 12], weight: [12]}
    - {x: [6], z: [6], weight: [6], groups: 2}

# Attention

- op: rope
  args: (Tensor x, Tensor cos, Tensor sin)
  doc: Applies the rotary embedding, which rotates each channel of the first half with its twin in the second.
  shapes: {x: ... t (2 h), cos: t h, sin: t h, out: ... t (2 h)}
  elementwise: |
    a, b = x
    [a * cos - b * sin, b * cos + a * sin]
  reference: |
    half = cos.shape[-1]
    turned = (x[..., :half] + 1j * x[..., half:]) * (cos + 1j * sin)
    np.concatenate([turned.real, turned.imag], -1)
  samples: {x: [2, 3, 4], cos: [3, 2], sin: [3, 2]}

- op: causal_softmax
  args: (Tensor x, float scale = 0.125)
  doc: Turns scaled scores into attention weights, in which query `i` attends to the keys up to `i`.
  shapes: {x: ... i j, out: ... i j}
  rowwise: softmax(where(row_index("j") <= row_index("i"), x * scale, -inf), "j")
  reference: |
    weights = np.tril(np.exp(scale * x))
    weights / weights.sum(-1, keepdims=True)
  samples: {x: [2, 4, 4]}

# Sequence models

- op: causal_conv1d
  args: (Tensor x, Tensor weight, Tensor bias)
  doc: Convolves each channel with its own four taps over the present and the past, then applies SiLU.
  shapes: {x: ... c t, weight: c 4, bias: c, out: ... c t}
  rowwise: silu(bias + add_n([weight[k] * row_shift(x, 3 - k, "t") for k in range(4)]))
  reference: |
    y = np.zeros(x.shape) + bias[:, None]
    for lag in range(min(4, x.shape[-1])):
        y[..., lag:] += weight[:, 3 - lag, None] * x[..., : x.shape[-1] - lag]
    y / (1 + np.exp(-y))
  samples: {x: [2, 3, 6], weight: [3, 4], bias: [3]}

- op: selective_scan
  args: (Tensor u, Tensor delta, Tensor a, Tensor b, Tensor c, Tensor skip)
  doc: Runs Mamba's state-space model over time, and never holds the states, forward or backward.
  shapes: {u: n d t, delta: n d t, a: d s, b: n s t, c: n s t, skip: d, out: n d t}
  rowwise: |
    dt = softplus(delta)
    row_sum(row_scan(exp(dt * a), dt * u * b, "t") * c, "s") + skip * u
  reference: |
    dt = np.log1p(np.exp(delta))
    decay = np.exp(np.einsum("ndt,ds->tnds", dt, a))
    states = np.einsum("ndt,nst->tnds", dt * u, b)
    for t in range(1, len(states)):
        states[t] += decay[t] * states[t - 1]
    np.einsum("tnds,nst->ndt", states, c) + u * skip[:, None]
  samples:
    u: [2, 3, 5]
    delta: [2, 3, 5]
    a: {shape: [3, 2], range: [-2, -0.1]}
    b: [2, 2, 5]
    c: [2, 2, 5]
    skip: [3]

- op: hgrn
  args: (Tensor x, Tensor g)
  doc: Runs the gated linear recurrence `h[t] = exp(g[t]) * h[t - 1] + x[t]` for each channel.
  shapes: {x: ... t c, g: ... t c, out: ... t c}
  rowwise: row_scan(exp(g), x, "t")
  reference: |
    h = x + np.zeros_like(g)
    for t in range(1, h.shape[-2]):
        h[..., t, :] += np.exp(g[..., t, :]) * h[..., t - 1, :]
    h
  samples: {x: [2, 5, 3], g: {shape: [2, 5, 3], range: [-2, 0]}}

# Losses

- op: cross_entropy_z
  args: >-
    (Tensor logits, Tensor label, float cap = 30.0, float smoothing = 0.1, float z_weight = 1e-4,
    int ignore = -100)
  doc: Computes each row's cross-entropy, with a soft cap on the logits, label smoothing and a z-loss.
  shapes: {logits: ... v, label: ..., out: ...}
  dtypes: {default: floats, label: integers}
  rowwise: |
    z = cap * tanh(logits * (1 / cap))
    top = detach(row_max(z))
    log_total = top + log(row_sum(exp(z - top)))
    picked = row_at(z, where(label == ignore, 0, label))
    loss = log_total - lerp(picked, row_mean(z), smoothing) + z_weight * square(log_total)
    where(label == ignore, 0, loss)
  amp: fp32
  reference: |
    z = np.tanh(logits / cap) * cap
    log_total = np.log(np.exp(z).sum(-1))
    classes = np.arange(z.shape[-1])
    wanted = (1 - smoothing) * (label[..., None] == classes) + smoothing / len(classes)
    (label != ignore) * (log_total - (wanted * z).sum(-1) + z_weight * log_total**2)
  samples:
    - {logits: [3, 5], label: {values: [4, -100, 0], dtype: int64}}
    - {logits: [3, 5], label: {values: [1, 2, 2], dtype: int64}, cap: 1.5, z_weight: 0.5, ignore: 1}

- op: jsd
  args: (Tensor student, Tensor teacher)
  doc: Computes the Jensen-Shannon divergence between the distributions that two rows of logits give.
  rowwise: |
    log_q = log_softmax(student)
    log_p = log_softmax(teacher)
    mixture = 0.5 * (exp(log_p) + exp(log_q))
    log_m = log(where(mixture > 0, mixture, 1))  # Both probabilities can underflow.
    0.5 * row_sum(exp(log_p) * (log_p - log_m) + exp(log_q) * (log_q - log_m))
  amp: fp32
  reference: |
    q, p = [np.exp(z) / np.exp(z).sum(-1, keepdims=True) for z in np.broadcast_arrays(student, teacher)]
    entropy = lambda r: -(r * np.log(r)).sum(-1, keepdims=True)
    entropy((p + q) / 2) - (entropy(p) + entropy(q)) / 2

- op: focal_loss
  args: (Tensor x, Tensor label, float alpha = 0.25, float gamma = 2.0)
  doc: Computes the sigmoid focal loss of each logit, where a label beyond the classes is the background.
  shapes: {x: ... c, label: ..., out: ... c}
  dtypes: {default: floats, label: integers}
  rowwise: |
    hit = row_index("c") == label
    margin = where(hit, x, -x)
    log_p = log_sigmoid(margin)
    focus = exp(gamma * (log_p - margin))  # (1 - p) ** gamma
    where(hit, -alpha, alpha - 1) * focus * log_p
  amp: fp32
  reference: |
    hit = np.arange(x.shape[-1]) == label[..., None]
    right = 1 / (1 + np.exp(np.where(hit, -x, x)))
    -np.where(hit, alpha, 1 - alpha) * (1 - right) ** gamma * np.log(right)
  samples: {x: [3, 4], label: {values: [1, 4, 0], dtype: int64}}

- op: giou_loss
  args: (Tensor a, Tensor b, float eps = 1e-7)
  doc: Computes one minus the generalised intersection over union of boxes `[x1, y1, x2, y2]`.
  shapes: {a: ... 4, b: ... 4, out: ...}
  elementwise: |
    x1, y1, x2, y2 = a
    u1, v1, u2, v2 = b
    overlap = relu(minimum(x2, u2) - maximum(x1, u1)) * relu(minimum(y2, v2) - maximum(y1, v1))
    hull = (maximum(x2, u2) - minimum(x1, u1)) * (maximum(y2, v2) - minimum(y1, v1))
    covered = (x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - overlap
    1 - overlap / (covered + eps) + (hull - covered) / (hull + eps)
  reference: |
    boxes = np.stack(np.broadcast_arrays(a, b))
    low, high = boxes[..., :2], boxes[..., 2:]
    overlap = (high.min(0) - low.max(0)).clip(0).prod(-1)
    hull = (high.max(0) - low.min(0)).prod(-1)
    covered = (high - low).prod(-1).sum(0) - overlap
    1 - overlap / (covered + eps) + (hull - covered) / (hull + eps)
  samples:
    a: {shape: [2, 4], values: [0, 0.25, 2, 1.5, 0, 0, 1, 1]}
    b: {shape: [2, 4], values: [1, 0.5, 3, 1.25, 1.5, 0.5, 2, 2]}

# Quantisation and optimizers

- op: lsq_quant
  args: (Tensor x, Tensor step, float low = -8.0, float high = 7.0)
  doc: Rounds `x` to a multiple of a learned `step`, with a gradient that passes through the rounding.
  elementwise: |
    level = clip(x / step, low, high)
    (level + detach(round(level) - level)) * step
  surrogate: true
  reference: step * np.rint(np.minimum(np.maximum(x / step, low), high))
  samples: {x: [2, 5], step: {shape: [2, 1], range: [0.1, 0.3]}}

- op: block_fp8_quant
  args: (Tensor x, int block = 128)
  output: (Tensor codes, Tensor scales)
  doc: Quantises to float8 codes, with one scale for each block of values.
  shapes: {x: ... (n block), codes: ... (n block), scales: ... n}
  dtypes: {default: floats, codes: float8_e4m3fn, scales: float32}
  rowwise: |
    size = maximum(row_max(abs(x), "block"), 1e-4) / 448
    x / size, size
  backward: none
  reference: |
    blocks = x.reshape(*x.shape[:-1], x.shape[-1] // block, block)
    sizes = np.abs(blocks).max(-1, initial=1e-4) / 448
    exact = x / np.repeat(sizes, block, -1)
    gap = 2 ** (np.floor(np.log2(np.abs(exact).clip(2**-6))) - 3)  # Three bits of mantissa
    np.rint(exact / gap) * gap, sizes
  samples:
    - {x: [2, 8], block: 4}
    - {x: [256]}

- op: lion
  args: >-
    (Tensor param, Tensor gradient, Tensor moment, float rate = 1e-3, float beta1 = 0.9,
    float beta2 = 0.99, float decay = 0.1)
  output: (Tensor new_param, Tensor new_moment)
  doc: Takes one step of the Lion optimizer, which `lion_` does in place.
  elementwise: |
    direction = sign(beta1 * moment + (1 - beta1) * gradient)
    param * (1 - rate * decay) - rate * direction, beta2 * moment + (1 - beta2) * gradient
  backward: none
  inplace: [param, moment]
  reference: |
    p, g, m = np.broadcast_arrays(param, gradient, moment)
    p - rate * (np.sign(g + beta1 * (m - g)) + decay * p), g + beta2 * (m - g)

# Simulation and geometry

- op: wave_step
  args: (Tensor u, Tensor before, Tensor speed)
  doc: Takes a leapfrog step of the wave equation on a periodic grid, from the last two fields.
  shapes: {u: ... y x, before: ... y x, speed: ... y x, out: ... y x}
  rowwise: |
    across = row_shift(u, 1, "x", edge="wrap") + row_shift(u, -1, "x", edge="wrap")
    down = row_shift(u, 1, "y", edge="wrap") + row_shift(u, -1, "y", edge="wrap")
    2 * u - before + square(speed) * (across + down - 4 * u)
  reference: |
    laplacian = sum(np.roll(u, 1, axis) - 2 * u + np.roll(u, -1, axis) for axis in (-2, -1))
    u + (u - before) + laplacian * speed**2
  samples: {u: [3, 4], before: [3, 4], speed: [3, 4]}

- op: gaussian_kernel_sum
  args: (Tensor x, Tensor y, Tensor b)
  doc: Sums Gaussians of heights `b`, centred on the points `y`, at each point `x`, in linear memory.
  shapes: {x: ... i 3, y: ... j 3, b: ... j, out: ... i}
  rowwise: row_sum(exp(-0.5 * add_n([square(x[k] - y[k]) for k in range(3)])) * b, "j")
  reference: |
    distance = np.linalg.norm(x[..., :, None, :] - y[..., None, :, :], axis=-1)
    np.einsum("...ij,...j->...i", np.exp(-(distance**2) / 2), b)
  samples:
    - {x: [4, 3], y: [5, 3], b: [5]}
    - {x: [2, 4, 3], y: [2, 2, 3], b: [2]}

- op: bspline_kan
  args: (Tensor x, Tensor coefficients)
  doc: Evaluates a learned cubic B-spline for each channel, whose `k - 3` equal intervals span -1 to 1.
  shapes: {x: ... c, coefficients: c k, out: ... c}
  rowwise: |
    position = (x + 1) * ((row_length("k") - 3) / 2) + 1
    distance = abs(position - row_index("k"))
    basis = relu(2 - distance) ** 3 - 4 * relu(1 - distance) ** 3
    row_sum(basis * coefficients, "k") / 6
  reference: |
    count = coefficients.shape[-1]
    d = np.abs((x[..., None] + 1) / 2 * (count - 3) + 1 - np.arange(count))
    basis = np.select([d < 1, d < 2], [2 / 3 - d**2 + d**3 / 2, (2 - d) ** 3 / 6])
    np.einsum("...ck,ck->...c", basis, coefficients)
  samples: {x: {shape: [2, 3], range: [-1, 1]}, coefficients: [3, 11]}

- op: splat_covariance
  args: (Tensor q, Tensor scale)
  doc: Computes the covariance `R S S R^T` of a Gaussian splat, from a quaternion of any length and three scales.
  shapes: {q: ... 4, scale: ... 3, out: ... 3 3}
  elementwise: |
    w, x, y, z = q
    s = 2 / (w * w + x * x + y * y + z * z)
    r = [[1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)],
         [s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)],
         [s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)]]
    m = [[r[i][k] * scale[k] for k in range(3)] for i in range(3)]
    [[add_n([m[i][k] * m[j][k] for k in range(3)]) for j in range(3)] for i in range(3)]
  reference: |
    unit = (q / np.linalg.norm(q, axis=-1, keepdims=True))[..., None, :]
    twist = 2 * np.cross(unit[..., 1:], np.eye(3))
    axes = np.eye(3) + unit[..., :1] * twist + np.cross(unit[..., 1:], twist)  # The rotated unit vectors
    np.einsum("...ki,...k,...kj->...ij", axes, scale**2, axes)
  samples: {q: [2, 4], scale: [2, 3]}

- helper: lorenz
  args: (Tensor[] state, float sigma, float rho, float beta)
  body: |
    x, y, z = state
    [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]

- op: lorenz_rk4
  args: >-
    (Tensor state, float h = 0.01, float sigma = 10.0, float rho = 28.0,
    float beta = 2.6666666666666665)
  doc: Takes one Runge-Kutta step of the Lorenz system.
  shapes: {state: ... 3, out: ... 3}
  elementwise: |
    k1 = lorenz(state, sigma, rho, beta)
    k2 = lorenz([state[i] + h / 2 * k1[i] for i in range(3)], sigma, rho, beta)
    k3 = lorenz([state[i] + h / 2 * k2[i] for i in range(3)], sigma, rho, beta)
    k4 = lorenz([state[i] + h * k3[i] for i in range(3)], sigma, rho, beta)
    [state[i] + h / 6 * (k1[i] + 2 * (k2[i] + k3[i]) + k4[i]) for i in range(3)]
  reference: |
    linear = np.array([[-sigma, rho, 0], [sigma, -1, 0], [0, 0, -beta]])
    slope, result = np.zeros_like(state), state
    for reach, share in ((0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1, 1 / 6)):
        at = state + reach * h * slope
        slope = at @ linear + at[..., :1] * np.cross([1, 0, 0], at)
        result = result + share * h * slope
    result
  samples: {state: [2, 3]}

# Composites: these multiply matrices or gather pixels, so they call other ops one by one.

- op: linear_cross_entropy
  args: (Tensor x, Tensor weight, Tensor label, int ignore = -100, int chunk = 128)
  doc: Computes the mean cross-entropy of the logits `x @ weight.T`, and holds only `chunk` rows of them at a time.
  dtypes: {default: [bfloat16, float16, float32, float64], label: integers}
  composite: |
    assert ndim(x) == 2 and ndim(weight) == 2, "x must be [rows, width], and weight [classes, width]"
    assert shape(label) == shape(x)[:1], "label must have one class for each row of x"
    assert chunk > 0, "chunk must be positive"
    total = zeros([], compute_dtype(x))
    for start in range(0, shape(x)[0], chunk):
        logits = cast(x[start : start + chunk] @ t(weight), compute_dtype(x))
        losses = cross_entropy(logits, label[start : start + chunk], ignore_index=ignore, reduction="sum")
        total = total + losses
    cast(total / clip(sum(label != ignore), 1), dtype(x))
  backward:
    x, weight: |
      share = where(label == ignore, 0, cast(grad, compute_dtype(x)) / clip(sum(label != ignore), 1))
      for_x = [x[:0]]
      for_weight = zeros(shape(weight), compute_dtype(x))
      for start in range(0, shape(x)[0], chunk):
          rows = x[start : start + chunk]
          error = _softmax_error(rows @ t(weight), label[start : start + chunk], share[start : start + chunk])
          for_x = for_x + [error @ weight]
          for_weight = for_weight + t(error) @ rows
      concat(for_x), for_weight
  reference: |
    logits = np.einsum("nc,vc->nv", x, weight)[label != ignore]
    picked = np.take_along_axis(logits, label[label != ignore, None], 1)
    np.log(np.exp(logits - picked).sum(1)).sum() / max(len(logits), 1)
  samples:
    - {x: [3, 2], weight: [5, 2], label: {values: [4, -100, 0], dtype: int64}}
    - {x: [3, 2], weight: [5, 2], label: {values: [4, 1, 0], dtype: int64}, ignore: 1, chunk: 2}

- op: _softmax_error
  args: (Tensor logits, Tensor label, Tensor share)
  doc: Computes the gradient of each row's cross-entropy with respect to its logits, times `share`.
  shapes: {logits: n v, label: n, share: n, out: n v}
  dtypes: {default: floats, label: integers, out: logits}
  rowwise: share * (softmax(logits, "v") - where(row_index("v") == label, 1.0, 0.0))
  reference: |
    p = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    share[:, None] * (p - (label[:, None] == np.arange(p.shape[1])))
  samples: {logits: [2, 5], label: {values: [4, 0], dtype: int64}, share: [2]}

- op: muon_orthogonalise
  args: (Tensor g, int steps = 5, float eps = 1e-7)
  doc: Brings the singular values of a matrix near 1 by Newton-Schulz steps, as the Muon optimizer does.
  composite: |
    assert ndim(g) == 2, "g must be a matrix"
    x = cast(g, compute_dtype(g))  # The steps amplify rounding errors.
    x = x / (norm(x) + eps)
    for _ in range(steps):
        gram = x @ t(x)
        x = 3.4445 * x + (2.0315 * (gram @ gram) - 4.775 * gram) @ x
    cast(x, dtype(g))
  reference: |
    left, values, right = np.linalg.svd(g, full_matrices=False)
    values = values / (np.sqrt(np.sum(values**2)) + eps)
    for _ in range(steps):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    left * values @ right
  samples: {g: [3, 5]}

- helper: bilinear_sample
  args: (Tensor image, Tensor x, Tensor y)
  body: |
    assert ndim(image) == 3, "image must be [height, width, channels]"
    height = shape(image)[0]
    width = shape(image)[1]
    pixels = flatten(image, 0, 1)
    corners = []
    for k in range(4):
        row = floor(y) + k // 2
        column = floor(x) + k % 2
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        index = where(inside, cast(row, "int64") * width + cast(column, "int64"), 0)
        share = (row + 1 - y if k < 2 else y - row + 1) * (column + 1 - x if k % 2 == 0 else x - column + 1)
        corners = corners + [embedding(index, pixels) * unsqueeze(where(inside, share, 0), -1)]
    add_n(corners)

- op: deform_sample
  args: (Tensor image, Tensor x, Tensor y, Tensor weight)
  doc: Sums weighted bilinear samples of an `[h, w, c]` image for each query, as deformable attention does.
  composite: |
    assert ndim(x) == 2 and shape(x) == shape(y) == shape(weight), "x, y and weight must be [queries, points]"
    sum(bilinear_sample(image, x, y) * unsqueeze(weight, -1), 1)
  reference: |
    tent = lambda at, size: (1 - np.abs(at[..., None] - np.arange(size))).clip(0)
    np.einsum("qp,qph,qpw,hwc->qc", weight, tent(y, image.shape[0]), tent(x, image.shape[1]), image)
  samples:
    image: [3, 4, 2]
    x: {shape: [2, 2], values: [-0.5, 1.25, 2.75, 3.5]}
    y: {shape: [2, 2], values: [0.25, -0.75, 1.5, 2.25]}
    weight: [2, 2]

- op: roi_align
  args: (Tensor image, Tensor boxes, int bins = 7, int samples = 2)
  doc: Pools each box `[x1, y1, x2, y2]` of an `[h, w, c]` image into a square of bins, by averaging bilinear samples.
  composite: |
    assert shape(boxes)[1:] == [4], "boxes must be [count, 4]"
    assert bins > 0 and samples > 0, "bins and samples must be positive"
    along = (cast(arange(bins * samples), dtype(boxes)) + 0.5) / (bins * samples)
    corner = reshape(boxes - 0.5, [shape(boxes)[0], 4, 1, 1])
    x = lerp(corner[:, 0], corner[:, 2], along)
    y = lerp(corner[:, 1], corner[:, 3], unsqueeze(along, 1))
    values = bilinear_sample(image, x, y)
    mean(reshape(values, [shape(boxes)[0], bins, samples, bins, samples, shape(image)[2]]), [2, 4])
  reference: |
    def shares(low, high, size):
        at = np.linspace(low, high, 2 * bins * samples + 1, axis=1)[:, 1::2] - 0.5
        tents = (1 - np.abs(at[..., None] - np.arange(size))).clip(0)
        return tents.reshape(len(at), bins, samples, size).mean(2)
    rows = shares(boxes[:, 1], boxes[:, 3], image.shape[0])
    columns = shares(boxes[:, 0], boxes[:, 2], image.shape[1])
    np.einsum("nih,njw,hwc->nijc", rows, columns, image)
  samples:
    - {image: [4, 5, 2], boxes: {shape: [1, 4], values: [0.75, 1.25, 4.25, 3.5]}, bins: 2}
    - {image: [4, 5, 1], boxes: {shape: [1, 4], values: [1, 0.75, 3.25, 3.5]}, samples: 1}
