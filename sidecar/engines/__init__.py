"""Asking a language model, at an HTTP endpoint or through a command. No reply is trusted until it is validated."""
