"""Turning use and feedback into proposals. Nothing here writes to a note."""
