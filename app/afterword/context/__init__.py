"""What the memory says unasked: the board, recall on a prompt, cues and earlier fixes."""
