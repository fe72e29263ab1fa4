"""Renaming notes, so that their links and their history follow."""
