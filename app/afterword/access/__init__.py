"""Who is calling: tokens, and signing in through GitHub."""
