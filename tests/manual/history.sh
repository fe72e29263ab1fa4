python "$MANUAL/past_sessions.py"
git add .
git commit -q -m "Set up the shop"

# A session's id depends on where its transcript lies, so the id on the page stands for the one that search prints.
sidecar() {
    if [[ $* == *s3fa2c81d0* ]]; then
        set -- "${@/s3fa2c81d0/$(command sidecar history search webhook 2>/dev/null | grep -o '^s\w*')}"
    fi
    command sidecar "$@"
}
