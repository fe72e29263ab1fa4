"""Runs in gptme's environment."""

import pytest
from gptme.message import Message

from sidecar_gptme.prompt import latest_prompt

PROMPT = "Why does the deploy hang?"


@pytest.mark.parametrize(
    "own",
    [
        Message("user", "<system>You appear stuck.</system>"),
        Message("user", "Completion verification failed: exit code 1."),
        Message("user", "Write a checkpoint.", metadata={"compaction_checkpoint_view": ""}),
    ],
)
def test_what_gptme_tells_itself_is_no_prompt(own):
    asked = [Message("user", PROMPT), Message("system", "From another hook.")]
    assert latest_prompt(asked) == PROMPT
    assert latest_prompt([*asked, own]) is None
