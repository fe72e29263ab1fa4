sidecar propose 'Staging deploys need the VPN.' --ref vpn

cat >> "$XDG_CONFIG_HOME/sidecar/config.toml" <<SETTINGS

[queue]
url = "$DATABASE_URL"
ids = [$(sed -n 's/^id = //p' sidecar.toml)]
author = "me"
SETTINGS
