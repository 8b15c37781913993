# Right ops in the language of named axes. Most have no samples, so the patterns must give those.

- op: rotated_pairs
  args: (Tensor x, Tensor angle, Tensor? gain = None)
  shapes: {x: ... t (h 2), angle: h t, gain: ..., out: ... (2 h) t}
  elementwise: |
    a, b = x
    g = 1 if gain is None else gain
    [g * (a * cos(angle) - b * sin(angle)), b * cos(angle) + a * sin(angle)]

- op: next_label_loss
  args: (Tensor logits, Tensor label, int ignore = -100)
  shapes: {logits: ... v, label: ..., out: ...}
  dtypes: {default: floats, label: integers}
  rowwise: |
    picked = row_at(logits, where(label == ignore, 0, label + 1))
    where(label == ignore, 0, log(row_sum(exp(logits))) - picked)
  # This holds only for one leading axis.
  reference: |
    picked = logits[np.arange(len(label)), np.where(label == ignore, 0, label + 1)]
    np.where(label == ignore, 0, np.log(np.exp(logits).sum(1)) - picked)

- op: decayed_differences
  args: (Tensor x, Tensor rate)
  shapes: {x: ... t c, rate: c, out: ... c}
  rowwise: row_mean(row_scan(sigmoid(rate), x - row_shift(x, 1, "t", edge="wrap"), "t", reverse=True) * row_index("t"), "t")

- op: block_codes
  args: (Tensor x, int block = 4)
  output: (Tensor codes, Tensor size, Tensor peak)
  shapes: {x: ... (n block), codes: ... (n block), size: ... n, peak: ...}
  dtypes: {default: floats, codes: int8, size: float16}
  rowwise: |
    s = row_max(abs(x), "block") / 127
    round(x / s), s, row_max(x, "n block")

- op: picked_from_a_row
  args: (Tensor x, Tensor index)
  dtypes: {default: floats, index: integers}
  rowwise: x * row_at(x, index) + row_index()

- op: fused_dropout
  args: (Tensor x, float p = 0.25)
  elementwise: where(rand_like(x) < p, 0, x * x / (1 - p))

- op: sums_what_lacks_the_axis
  args: (Tensor x, Tensor w)
  shapes: {x: ... i j, w: j, out: ... j}
  rowwise: row_sum(w * w, "i") + row_sum(row_sum(x, "i"), "i")
  reference: x.shape[-2] * w * w + x.sum(-2)
