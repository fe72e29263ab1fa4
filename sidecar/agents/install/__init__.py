"""Connects an agent by editing its settings, and finds what is installed."""
