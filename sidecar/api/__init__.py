"""The table of methods that every door serves."""
