"""The one way into a prompt."""
