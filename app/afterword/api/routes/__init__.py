"""The routes. Each hands a request to one operation."""
