"""Builds the manual, with an API reference, as a static site. Run it with `tools/dev docs`."""
