"""What a PyTorch user types: the methods that work here, and hints for the rest."""
