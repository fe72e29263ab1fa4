"""The stdio JSON-RPC door."""
