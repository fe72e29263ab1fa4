"""The past: agents' transcripts and the repository's commits, read and kept only with consent."""
