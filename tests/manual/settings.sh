mv "$XDG_CONFIG_HOME" ~/.config
unset XDG_CONFIG_HOME
mkdir handbook
printf '\n[bundles.handbook]\npath = "handbook"\n' >> sidecar.toml
