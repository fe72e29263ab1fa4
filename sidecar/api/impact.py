"""The method that back-tests a proposal on past sessions, and the back-test that a review shows."""

from typing import Annotated

from sidecar import files
from sidecar.api.params import doc
from sidecar.api.proposals import Id
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.history import consent
from sidecar.history.transcripts import sources
from sidecar.history.transcripts.reading import SkippedInput
from sidecar.history.transcripts.sources import Source
from sidecar.learn import past, replay
from sidecar.learn.back_tests import BackTest, Change, Kept, Place, Shelf, Verdict
from sidecar.notes import secrets
from sidecar.record import Record
from sidecar.state.queue import StoredProposal

RECENT_PROMPTS = 1_000
"""How many prompts a review's back-test covers."""
_LONGEST_TEXT = 500


class ImpactParams(Record):
    id: Id
    paths: Annotated[tuple[str, ...], doc("Transcripts, or folders of them. By default, those that may be read.")] = ()
    limit: Annotated[int, doc("The most prompts to replay, from the newest sessions.", ge=1)] = 5_000
    if_learned: Annotated[bool, doc("Read only what may be read already, even if that is nothing.")] = False


class Difference(Record):
    source: str
    turn: Annotated[int, doc("The prompt's number. For a tool call, that of the prompt before it.")]
    text: str
    refs: list[str]
    is_action: bool = False
    guard: str | None = None


class Impact(Record):
    prompts: int
    actions: int
    gains: list[Difference]
    losses: list[Difference]
    summary: Annotated[str, doc("All of it in one line.")]
    skipped: list[SkippedInput]
    verdict: Annotated[Verdict, doc("The answer in words. A lead counts as arriving.")]


def impact(service: Service, params: ImpactParams, caller: Caller) -> Impact:
    """Replay past prompts and tool calls with and without a proposal, through the live gate. Nothing is recorded.

    Without paths, it is refused until the person has allowed past sessions to be read, as by running `sidecar learn`.
    """
    proposal = service.queue.pick(params.id)
    to_replay = _sources_for(service, params)
    service.prepare(caller)
    recent = service.past_reader.read(service.library, to_replay, params.limit, caller)
    result = replay.back_test(service.library, service.queue, proposal, recent, caller)
    texts = past.texts_in(recent)
    return Impact(
        prompts=result.prompts,
        actions=result.actions,
        gains=_differences(result.gains, texts, to_replay),
        losses=_differences(result.losses, texts, to_replay),
        summary=result.summary,
        skipped=recent.skipped,
        verdict=result.verdict,
    )


def recent_back_test(service: Service, proposal: StoredProposal, caller: Caller) -> BackTest | None:
    """Return a proposal's back-test on the newest sessions that may be read, or None if there are none.

    It is kept, and serves until the proposal, its note, the sessions or the settings change.
    """
    readable = _readable(service)
    if not readable:
        return None
    library = service.library
    note = service.queue.bundle_of(proposal).read(proposal.path)
    conditions = (past.key_of(readable, RECENT_PROMPTS), note, service.settings, library.semantic.has_model())
    key = files.digest(repr(conditions).encode())
    shelf = Shelf(service.config)
    kept = shelf.get(proposal)
    if kept and kept.key == key:
        return kept.back_test
    service.prepare(caller)
    recent = service.past_reader.read(library, readable, RECENT_PROMPTS, caller)
    result = replay.back_test(library, service.queue, proposal, recent, caller)
    shelf.put(proposal, Kept(key=key, back_test=result))
    return result


def examples(service: Service, changes: list[Change]) -> list[Difference]:
    """Return these changes with their texts, which are read from the transcripts again."""
    readable = _readable(service) if changes else []
    texts = past.texts_at((change.place for change in changes), readable)
    return _differences(changes, texts, readable)


def _differences(changes: list[Change], texts: dict[Place, str], replayed: list[Source]) -> list[Difference]:
    paths = {source.name: str(source.path) for source in replayed}
    return [
        Difference(
            source=paths[change.place.source],
            turn=change.place.turn,
            text=secrets.redact(texts[change.place])[:_LONGEST_TEXT],
            refs=change.refs,
            is_action=bool(change.place.call),
            guard=change.guard,
        )
        for change in changes
        if change.place in texts
    ]


def _sources_for(service: Service, params: ImpactParams) -> list[Source]:
    if params.paths:
        return [] if params.if_learned else _newest_first(sources.named(service.config, params.paths))
    if params.if_learned or consent.of(service.config, service.state).may_read:
        return _readable(service)
    hint = "Name the transcripts to replay, or allow it by running: sidecar learn"
    raise Refusal("refused", "There is no consent to read this repository's past sessions.", hint)


def _readable(service: Service) -> list[Source]:
    return _newest_first(consent.of(service.config, service.state).readable_sources())


def _newest_first(unsorted: list[Source]) -> list[Source]:
    return sorted(unsorted, key=lambda source: (source.modified, source.name), reverse=True)
