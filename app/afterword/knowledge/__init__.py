"""What turns say: facts, happenings, preferences and lessons, and how they bear on each other."""
