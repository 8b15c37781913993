"""The ops at the top level. Generated from the op registry; do not edit."""

__all__: list[str] = []
