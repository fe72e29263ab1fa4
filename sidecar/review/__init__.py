"""Changes to notes: proposals and their kinds, decisions, moves, and the one routine that writes to a bundle."""
