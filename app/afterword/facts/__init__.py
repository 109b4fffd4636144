"""The ledger of statements, and the facts, notes and timeline entries that follow from it."""
