"""Settings, where they come from, and whether a workspace is trusted."""
