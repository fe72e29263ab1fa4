"""Turns the corrections in past sessions into proposals, and replays sessions to show what a proposal would do."""
