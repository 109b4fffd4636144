"""Declares and loads the `AFTERWORD_*` settings."""
