# Copy to .github/workflows/memory.yml. Set the repository variable SIDECAR_SOURCE to what pip should install,
# such as git+https://example.org/knowledge-sidecar.git@COMMIT.
name: Memory
on: pull_request
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.SIDECAR_SOURCE }}
      # This needs no set-up. In a repository without sidecar.toml, leave out the steps after it.
      - run: sidecar instructions check
      # Leave this out if sidecar.tests.toml says mode = "lexical".
      - run: sidecar model pull
      - run: sidecar lint
      # Needed only to fetch bundles from git.
      - run: sidecar trust --yes
      - run: sidecar test --base "origin/$GITHUB_BASE_REF" --junit memory.xml | tee -a "$GITHUB_STEP_SUMMARY"
