"""Agents' transcripts: where they are, and one parser for each agent's format."""
