"""What is derived from notes and can be deleted at any time: terms, tantivy and vectors."""
