name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false # the samples are compared byte for byte
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install tox tox-uv
      - name: Collect the whole suite
        run: tox -e py -- --collect-only -qq
      - name: Test what depends on the platform
        run: tox -e py -- tests/test_platforms.py
      - name: Lint, and run the whole suite
        if: runner.os == 'Linux'
        # With CI set, a test fails instead of skipping if PostgreSQL is not on PATH.
        run: PATH="$PATH:$(pg_config --bindir)" tox -e lint,model,py
