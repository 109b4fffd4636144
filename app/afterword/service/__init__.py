"""The processes: starting, watching, checking and stopping them."""
