"""Audits of delivery: who can read the notes into a prompt, and what really reached a model."""
