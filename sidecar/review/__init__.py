"""Changes to notes: proposals, their diffs, and the one routine that writes to a bundle."""
