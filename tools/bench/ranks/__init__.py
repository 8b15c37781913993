"""Times data-parallel training on two ranks against one, beside PyTorch's DDP on gloo."""
