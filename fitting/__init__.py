"""Fits the gate on labelled prompts. Run `python -m fitting.fit --help`."""
