"""Pure functions on text: redaction, passages and search terms."""
