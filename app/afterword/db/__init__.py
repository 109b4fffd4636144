"""Connections, the embedded Postgres, the schema check and the job queue."""
