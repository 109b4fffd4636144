"""The faults that `faults.py` causes, and the clients that work through them."""
