echo "Staging deploys need the VPN on port 7001." > knowledge-base/vpn.md
echo "To deploy to staging, connect to the old VPN." > knowledge-base/old-vpn.md
