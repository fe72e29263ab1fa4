printf '# The gateway\n\nThe pelican gateway listens on port 7411.\n' > knowledge-base/gateway.md
sidecar remember 'Use pnpm here.' --command 'npm install' --guard deny
for session in one two three; do
    sidecar inject 'which port does the pelican gateway listen on' --session-id $session
done
for session in one two; do
    echo "{\"hook_event_name\": \"PreToolUse\", \"session_id\": \"$session\", \"cwd\": \"$PWD\",
           \"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"npm install\"}}" | sidecar-hook claude
done
sidecar feedback gateway negative --reason 'The port is 7412'

# A teammate's counts, made on a machine of their own.
(
    export XDG_DATA_HOME=~/teammate/data XDG_STATE_HOME=~/teammate/state
    sidecar trust --yes
    sidecar inject 'which port does the pelican gateway listen on'
    sidecar report --counts ~/counts/laptop-2.json
)
