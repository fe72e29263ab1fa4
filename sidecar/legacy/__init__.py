"""gptme's deprecated JSONL knowledge store: access to it, and the ways out of it."""
