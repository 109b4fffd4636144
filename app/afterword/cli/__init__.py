"""The `afterword` command line. Each module holds one group of commands."""
