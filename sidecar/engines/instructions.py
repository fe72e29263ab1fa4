"""The instructions that a model is given for each kind of question. Their texts are the files in `prompts/`."""

from importlib import resources


def instructions(prompt: str, *, with_rules: bool = True) -> str:
    """Return the text of the named prompt. The rules after it say how an engine gets its data and must reply."""
    folder = resources.files(__package__) / "prompts"
    names = [prompt, "rules"] if with_rules else [prompt]
    return "\n".join((folder / f"{name}.txt").read_text("utf-8") for name in names)
