"""Inlines and differentiates elementwise formulas, and works out what each node saves."""
