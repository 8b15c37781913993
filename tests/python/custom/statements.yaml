- helper: slope
  args: (s, rate)
  doc: The Lorenz system.
  body: |
    x, y, z = s
    [rate * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

- helper: moved
  args: (Tensor[] s, float h, Tensor[] k)
  body: '[u + h * v for u, v in zip(s, k)]'

- helper: positive
  args: (float number)
  body: assert number > 0, "needs a positive number"

- helper: checked_log
  args: (Tensor x, float base = 2)
  body: |
    positive(base)
    log(x) / log(full_like(x, base))

- op: rk4
  args: (Tensor x, Tensor y, Tensor z, float h = 0.01)
  output: (Tensor a, Tensor b, Tensor c)
  elementwise: |
    start = [x, y, z]
    k = slope(start, 10)
    total = k
    for share, weight in [(0.5, 2), (0.5, 2), (1, 1)]:
        k = slope(moved(start, share * h, k), rate=10)
        total = moved(total, weight, k)
    return moved(start, h / 6, total)

- op: activation
  args: (Tensor x, Tensor? bias = None, float? cap = None, bool is_smooth = False)
  elementwise: |
    if bias is not None:
        x += bias
    if cap is None:
        cap = 100.0
    if is_smooth:
        t = x / cap
        y = t.tanh() * cap
    else:
        y = x.clip(-cap, cap)
    y.swish()

- op: recurrence
  args: (Tensor x, Tensor w, int every = 1)
  composite: |
    steps, width = x.shape
    h = zeros([width], x.dtype)
    states = []
    scale = 1
    for t in range(steps):
        h = (h @ w.T + scale * x[t]).tanh()
        scale = max(scale * 0.5, 0.1)
        if t % min(abs(every), steps) == 0:
            states.append(h)
    stack(states, dim=0)

- op: fibonacci
  args: (Tensor a, Tensor b, int start, int stop, int step)
  composite: |
    seen = []
    last = None
    for i in range(start, stop, step):
        a, b = b, a + i * b
        last = a if last is None else last + a
        seen += [b]
    if last is None:
        return a
    last + sum(seen[::-2])

- op: newton
  args: (Tensor x)
  composite: |
    y = x
    for _ in range(5):
        ratio = x / y
        y = (y + ratio) / 2
    y

- op: guarded
  args: (Tensor x, str mode, float base = 2)
  composite: |
    if mode == "log":
        y = checked_log(x, base)
    elif mode == "bump":
        y = x.add_(1)
    elif mode == "lazy":
        y = checked_log(x, base) if base != 0 and checked_log(x, base).ndim > 0 else x
    else:
        raise ValueError("unknown mode")
    y

- op: sliced
  args: (Tensor x, int? start, int? stop, int step)
  output: (Tensor a, Tensor b, Tensor c, Tensor d)
  composite: x[..., start:stop:step], x[:, None, 1:], x[-1, ::2], x[::-1]

- op: resized
  args: (Tensor x, int[] axes, float[] weights)
  output: (Tensor[] out)
  composite: |
    sizes = x.shape
    for axis in axes:
        sizes[axis] = 1
    kept = [n for i, n in enumerate(x.shape) if i not in axes]
    first, *others = [w * x.sum(dim=axes) for w in reversed(weights + [2])]
    [first.reshape(sizes), first.reshape(prod(kept), 1), *others]

- op: power
  args: (Tensor x, int n)
  infer: along(x, -1)
  kernel: power
  dtypes: float64
  backward:
    x: |
      if n == 0:
          return grad * 0
      positive(n)
      for _ in range(n - 1):
          grad *= x
      grad * n
