# Five ops for train.py. `gradsmith test ops.yaml` checks them, and `gradsmith bench` times them.

- op: swiglu
  args: (Tensor gate, Tensor up)
  elementwise: gate * sigmoid(gate) * up
  inplace: up

- op: snake
  args: (Tensor x, Tensor frequency)
  doc: A periodic activation. `frequency` is a tensor, so that it can be learned.
  elementwise: x + sin(frequency * x) ** 2 / frequency
  samples: {x: [2, 3], frequency: {shape: [3], range: [0.5, 2]}}

- op: lstm_gates
  args: (Tensor enter, Tensor forget, Tensor candidate, Tensor leave, Tensor cell)
  output: (Tensor h, Tensor c)
  doc: One step of an LSTM, from its four gates before their activations, and the last cell state.
  elementwise: |
    state = sigmoid(forget) * cell + sigmoid(enter) * tanh(candidate)
    sigmoid(leave) * tanh(state), state

- op: quantise
  args: (Tensor x, float levels = 8.0)
  doc: Clips to -1..1 and rounds to a multiple of `1 / levels`. The gradient ignores the rounding.
  elementwise: round(minimum(maximum(x, -1), 1) * levels) / levels
  backward:
    x: where(abs(x) <= 1, grad, 0)
  surrogate: true

- op: smoothed_loss
  args: (Tensor logits, Tensor target, float smoothing = 0.1)
  doc: The cross entropy of each row with `target`, a distribution, mixed with the uniform one.
  rowwise: |
    wanted = (1 - smoothing) * target + smoothing / row_length(logits)
    -row_sum(wanted * log_softmax(logits))
  amp: fp32
  reference: |
    log_p = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    fit = (target * log_p).sum(-1, keepdims=True)
    -(1 - smoothing) * fit - smoothing * log_p.mean(-1, keepdims=True)
  samples: {logits: [2, 5], target: {shape: [2, 5], range: [0, 1]}}
