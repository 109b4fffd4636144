"""The HTTP server: the REST routes, and the middleware in front of them."""
