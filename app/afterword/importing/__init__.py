"""Finds earlier conversations and notes on this machine, and sends them to the server."""
