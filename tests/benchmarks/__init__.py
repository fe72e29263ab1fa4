"""Commands that measure the product. Run one with `python -m tests.benchmarks.NAME --help`."""
