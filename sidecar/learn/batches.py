"""What a model is sent of past turns: which of them, in what order, and how much at a time."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sidecar import clock
from sidecar.engines.instructions import instructions
from sidecar.history.transcripts.reading import Turn
from sidecar.learn.findings import without_credentials

_MOST_TURNS = 25
_MOST_CHARS = 16_000
_TYPED_START = 6_000
_TYPED_END = 2_000
"""Of a long prompt, the start and the end are sent, since people write before and after what they paste."""
_REPLY_CHARS = 400
_CALL_CHARS = 200
_LAST_CALLS = 2
_CHARS_A_TOKEN = 4

_LONGEST_GO_AHEAD = 60
_ASSENT = (
    r"y|yes|yeah|yep|yup|ok|okay|k|sure|please|pls|thanks|thank you|thx|great|good|nice|cool|perfect|lgtm|done|next"
    r"|(?:looks|sounds) good(?: to me)?|go(?: ahead| on| for it)?|(?:let['’]?s )?do (?:it|that)|continue|proceed"
    r"|carry on|keep going|approved|agreed|and"
)
_GO_AHEAD = re.compile(rf"(?i)(?:(?:{_ASSENT})\b|[\s,.!👍])*")


def is_go_ahead(turn: Turn) -> bool:
    """Return whether a prompt only tells the agent to go on, so that it can teach nothing."""
    return len(turn.text) <= _LONGEST_GO_AHEAD and bool(_GO_AHEAD.fullmatch(turn.text))


def newest_first(turns: Iterable[Turn]) -> list[Turn]:
    """Return turns with the newest session first, and each session in its own order."""
    by_source = defaultdict(list)
    for turn in turns:
        by_source[turn.source].append(turn)
    sessions = sorted(by_source.values(), key=lambda session: session[-1].at)
    return [turn for session in reversed(sessions) for turn in session]


def split(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    """Yield turns in batches that a small model can read at once."""
    batch: list[Turn] = []
    chars = 0
    for turn in turns:
        size = min(len(turn.text), _TYPED_START + _TYPED_END) + min(len(turn.reply), _REPLY_CHARS)
        if len(batch) == _MOST_TURNS or chars + size > _MOST_CHARS:
            yield batch
            batch = []
            chars = 0
        batch.append(turn)
        chars += size
    if batch:
        yield batch


def shown(batch: Sequence[Turn]) -> list[dict[str, object]]:
    """Return what a model gets of each turn. Its id is its place in the batch."""
    return [
        {
            "id": id,
            "at": clock.timestamp(turn.at),
            "said": without_credentials(turn.reply)[-_REPLY_CHARS:],
            "calls": _last_calls(turn),
            "typed": _start_and_end(without_credentials(turn.text)),
        }
        for id, turn in enumerate(batch)
    ]


def tokens_in(batches: Sequence[Sequence[Turn]]) -> int:
    """Return about how many tokens it takes to send these batches, with the instructions before each."""
    chars = len(instructions("learn")) * len(batches)
    chars += sum(len(json.dumps(shown(batch), ensure_ascii=False).encode()) for batch in batches)
    return round(chars // _CHARS_A_TOKEN, -2)


def _last_calls(turn: Turn) -> list[str]:
    calls = (call.command or " ".join(call.files) for call in turn.calls[-_LAST_CALLS:])
    return [without_credentials(call)[:_CALL_CHARS] for call in calls]


def _start_and_end(typed: str) -> str:
    if len(typed) <= _TYPED_START + _TYPED_END:
        return typed
    return f"{typed[:_TYPED_START]}\n[…]\n{typed[-_TYPED_END:]}"
