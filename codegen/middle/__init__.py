"""Inlines and differentiates fused formulas, and works out what each node saves."""
