"""Finds the secrets in a text, by their format, their place, or a name beside them."""
