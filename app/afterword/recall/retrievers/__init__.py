"""Retrievers find the candidate memories of a query, and give each its raw scores."""
