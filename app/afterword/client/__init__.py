"""The Python client. `afterword` exports its classes, and `replies` has the types they return."""
