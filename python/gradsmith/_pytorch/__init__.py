"""The spellings of PyTorch for tensors and ops: the calls that work, and hints for the rest."""
