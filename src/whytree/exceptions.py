"""The errors that whytree raises on purpose. Catch `WhytreeError` for all of them."""

from whytree._errors import InputError, MisuseError, UnsupportedModelError, WhytreeError

__all__ = ["InputError", "MisuseError", "UnsupportedModelError", "WhytreeError"]
