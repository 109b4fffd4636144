"""The `AFTERWORD_*` settings."""
