sidecar remember "Staging deploys need the VPN." --name vpn
sidecar remember "Refunds over 500 euros need a second approval from finance." --name refunds
echo "Staging deploys need the VPN. Ask in the ops channel for access." > knowledge-base/staging.md
