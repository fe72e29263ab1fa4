sidecar remember "Staging deploys need the VPN" --name vpn

# The page's Python block is the client that it runs.
awk '/^```python/ {inside = 1; next} inside && /^```/ {exit} inside' "$MANUAL/../../docs/wire.md" > client.py
