"""Tokens, and the OAuth server that signs users in through GitHub."""
