"""Works out ahead of any call what the pipeline says of a guard, so that the agents' hook can say it at once."""

from contextlib import suppress
from pathlib import PurePosixPath

from sidecar.actions import action_list
from sidecar.actions.action_list import ListedGuard
from sidecar.actions.lookup import MatchedNote
from sidecar.caller import NOBODY, run_with_timeout
from sidecar.errors import Refusal
from sidecar.hooks.built_in import ACTION_INJECT
from sidecar.hooks.hook import Context, Event
from sidecar.hooks.offers import action_offer, with_doubts
from sidecar.hooks.pipeline import Pipeline
from sidecar.hooks.selection import element, opening_of, without_angle_brackets
from sidecar.index.catalog import Snapshot
from sidecar.notes import note

_SECONDS_FOR_FEEDBACK = 0.2


def listed_guard(pipeline: Pipeline, snapshot: Snapshot, path: str) -> ListedGuard | None:
    """Return a note's guard as it goes into the action list, or None if it is not in force."""
    if ACTION_INJECT.name not in pipeline.registry.listed:
        return None
    context = pipeline.context(NOBODY)
    bundle = snapshot.bundle
    try:
        parsed = note.parse(path, bundle.read(path) or b"")
    except (OSError, Refusal):
        return None
    facts = parsed.facts
    if not facts.guard or context.library.eligibility.delivery_reason(snapshot, path, facts):
        return None

    sources = [context.config.root / source for source, _ in facts.sources]
    ignore_files = [bundle.root / folder / ".gitignore" for folder in PurePosixPath(path).parents]
    stamps = {str(file): action_list.stamp(str(file)) for file in (*sources, *ignore_files)}
    matched = MatchedNote(snapshot=snapshot, note=parsed, trigger="", is_guarded=True, reason=None)
    offer = action_offer(matched, facts.guard, Event("tool.pre"), context)
    offer = with_doubts(context, snapshot, offer, _is_disputed(context, snapshot, path))
    text = element(offer)
    return ListedGuard(
        decision=facts.guard,
        expires=facts.expires,
        opening=_in_both_forms(opening_of(ACTION_INJECT)),
        element=_in_both_forms(text),
        keys=list(offer.keys),
        receipt={
            "hook": ACTION_INJECT.name,
            "bundle": bundle.key,
            "path": path,
            "ref": offer.ref,
            "hash": offer.hash,
            "section": offer.section,
            "chars": len(text),
            "guard": offer.guard,
        },
        stamps=stamps,
    )


def _is_disputed(context: Context, snapshot: Snapshot, path: str) -> bool:
    """Whether a complaint stands against the note, as far as the database says so without a wait."""
    with suppress(TimeoutError):
        return path in run_with_timeout(_SECONDS_FOR_FEEDBACK, lambda: context.library.ratings.of(snapshot).disputed)
    return False


def _in_both_forms(text: str) -> tuple[str, str]:
    return text, without_angle_brackets(text)
