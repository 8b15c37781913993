"""Times gradsmith beside PyTorch, Paddle and NumPy. Run `python -m tools.bench --help`."""
