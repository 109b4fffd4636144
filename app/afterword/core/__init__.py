"""What every layer shares: settings, errors, ids, times and the base of every request."""
