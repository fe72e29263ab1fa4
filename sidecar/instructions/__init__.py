"""Agents' instruction files, such as AGENTS.md: finding them, checking them and adopting their rules."""
