"""What every client's transcript reader is built from."""
