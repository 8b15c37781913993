"""Times the GPU beside PyTorch. Run `python -m tools.gpu.bench --help`."""
