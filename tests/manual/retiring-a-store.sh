sidecar legacy save "pytest issue" "use pytest -k"
sidecar legacy save "Orchard sync stalls when the lantern cache is cold" "Warm the cache first."

# An entry's id is random, so the id on the page stands for that of the junk entry.
sidecar() {
    if [[ $* == *3788bb03-* ]]; then
        set -- "${@/3788bb03-*/$(command sidecar legacy list 2>/dev/null | awk '/pytest issue/ {print $1}')}"
    fi
    command sidecar "$@"
}
