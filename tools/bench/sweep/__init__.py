"""The sweep: every public op that PyTorch has, in each dtype, layout, axis and direction."""
