"""Clients for remote models, with one module for each kind of API."""
