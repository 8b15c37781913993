"""The random state that a checkpoint stores: the generator's, and the epochs of samplers."""
