"""The parts of the formula checker, which runs loops and lists as far as they are constant."""
