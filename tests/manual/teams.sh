sidecar remember 'Connect to the VPN before you reach staging.' --name vpn

# The page's URL stands for a repository on this machine, which gains a commit just before the update.
git init -q -b main ~/notes
mkdir ~/notes/kb
echo 'The payments gateway listens on port 7001.' > ~/notes/kb/gateway.md
git -C ~/notes add .
git -C ~/notes commit -q -m "Add gateway"
git config --global "url.file://$HOME/notes.insteadOf" https://example.org/notes.git

sidecar() {
    if [[ $* == "bundle update"* ]]; then
        echo 'The payments gateway listens on port 7412.' > ~/notes/kb/gateway.md
        git -C ~/notes commit -q --all -m "Update gateway"
    fi
    command sidecar "$@"
}
