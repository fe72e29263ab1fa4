sidecar remember "Staging deploys need the VPN"
sidecar remember "Use pnpm here" --command "npm install" --guard deny
sidecar trust --revoke
