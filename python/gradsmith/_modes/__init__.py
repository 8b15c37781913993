"""Context managers that change how the ops of one thread run."""
