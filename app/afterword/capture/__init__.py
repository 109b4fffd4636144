"""From transcripts to turns, with secrets removed. Nothing here touches the database."""
