"""Reports on how the notes and the set-up are doing: lint, doctor, and the files that cannot be indexed."""
