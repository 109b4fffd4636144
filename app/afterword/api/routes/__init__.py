"""The REST routes. Each hands its request to one function of a lower layer."""
