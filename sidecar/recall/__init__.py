"""Which notes bear on a query or a prompt."""
