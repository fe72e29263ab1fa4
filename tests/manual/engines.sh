# A stand-in for the agent's program, which answers the one small call that tests an engine.
mkdir ~/bin
cat > ~/bin/claude <<'PROGRAM'
#!/bin/sh
echo '{"word": "ready"}'
PROGRAM
chmod +x ~/bin/claude
PATH=~/bin:$PATH
