python "$MANUAL/past_sessions.py"
sidecar remember "Staging deploys need the VPN"
sidecar history sync
