"""Times the fused ops of examples/gallery beside PyTorch, and measures their peaks of memory."""
