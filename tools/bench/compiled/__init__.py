"""Runs the PyTorch form of a model under `torch.compile`, JAX or ONNX Runtime."""
