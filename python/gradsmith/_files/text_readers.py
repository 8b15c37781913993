"""The readers of objects that `save` stores as text, such as programs."""

from collections.abc import Callable

# `save` stores an object that has a method `_stored_text()` as the (kind, text) that it returns.
# The module that defines the class adds here, by kind, the function that rebuilds the object.
TEXT_READERS: dict[str, Callable[[str], object]] = {}
