"""Matching the keys of a state dict to the tensors of a layer, and loading its values."""
