"""What the server does for an editor, a module a feature."""
