- op: swiglu
  args: (Tensor gate, Tensor up)
  elementwise: gate * sigmoid(gate) * up
