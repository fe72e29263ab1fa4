"""Which complaints reach reflect, and which of its edits are only placeholders."""

import pytest

from sidecar.improve.jobs import reports_our_failure
from sidecar.index import wording


@pytest.mark.parametrize(
    "reason",
    [
        "sidecar show errored",
        "show tool failed",
        "The `search` tool timed out.",
        "`sidecar show memories/m` failed: not found",
        "mcp__sidecar__show returned an error",
        "Could not load the note",
    ],
)
def test_a_failure_of_our_own_tool_is_held_back(reason):
    assert reports_our_failure(reason)


@pytest.mark.parametrize(
    "reason",
    [
        "Following this gives permission denied because the script needs sudo",
        "The deploy failed: the note says port 7411, and it is 7412",
        "sidecar show failed, and the port is 7412 anyway",
        "sidecar show failed: not found. The port is 7412.",
        "The sidecar container failed with this setting",
        "make: command not found",
    ],
)
def test_any_other_complaint_is_left_to_the_engine(reason):
    assert not reports_our_failure(reason)


@pytest.mark.parametrize(
    "added", ["_TODO_: verify", "TO-DO: verify", "To do: verify the port.", "It is 7411. **To do:** verify it."]
)
def test_a_reminder_to_verify_is_a_placeholder_however_it_is_spelled(added):
    assert wording.PLACEHOLDER.search(added)
    assert wording.UNVERIFIED.search(added)


@pytest.mark.parametrize("added", ["What to do: restart.", "To do this, run make.", "A to-do list.", "Set TODO_LIMIT."])
def test_ordinary_words_are_no_placeholder(added):
    assert not wording.PLACEHOLDER.search(added)
