"""What a runtime keeps about one session: its metadata and its observations."""
