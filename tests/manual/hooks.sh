sidecar remember "Staging deploys need the VPN" --name vpn

# The page's first Python block is installed as the package that it describes.
mkdir -p ~/packages/no_drops-1.dist-info
awk '/^```python/ {inside = 1; next} inside && /^```/ {exit} inside' "$MANUAL/../../docs/hooks.md" > ~/packages/no_drops.py
printf 'Name: no-drops\nVersion: 1\n' > ~/packages/no_drops-1.dist-info/METADATA
printf '[sidecar.hooks]\nno_drops = no_drops:hook\n' > ~/packages/no_drops-1.dist-info/entry_points.txt
export PYTHONPATH=~/packages${PYTHONPATH:+:$PYTHONPATH}
