python "$MANUAL/past_sessions.py"

# A proposal's id is random, so the id on the page stands for that of the one proposal that waits.
sidecar() {
    if [[ $* == *3fa2* ]]; then
        set -- "${@/3fa2/$(command sidecar proposal list | cut -c 1-8)}"
    fi
    command sidecar "$@"
}
