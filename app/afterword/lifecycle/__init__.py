"""What happens to memories after they are stored: forget, merge, sweep, upgrade and export."""
