mkdir docs
printf '# Deploys\n\nWe deploy to the region eu-west-1.\n' > docs/deploys.md
printf '# The gateway\n\nThe gateway listens on port 7411.\n' > knowledge-base/gateway.md
printf '# The old proxy\n\nStaging is behind a proxy.\n' > knowledge-base/old-proxy.md
sidecar bundle add docs --read-only --yes
git add .
git commit -q -m Start
git init -q --bare ../remote.git
git remote add origin ../remote.git
