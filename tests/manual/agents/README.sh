sidecar remember "Staging deploys need the VPN"
sidecar inject "why does my staging deploy hang without the VPN?"
