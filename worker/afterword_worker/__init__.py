"""The worker: it claims jobs and hands each to the package that knows how to do it."""
