"""Reports on how the notes and the set-up are doing: lint, doctor and stats."""
