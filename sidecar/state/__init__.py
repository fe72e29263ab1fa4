"""What cannot be derived from notes: one SQLite database a user. All SQL is here."""
