"""Leads: how one is written for a note, which of the hooks' leads are given, and the blocks that they make."""

import os
import re
from collections import Counter
from collections.abc import Sequence, Set
from functools import lru_cache
from pathlib import Path

from sidecar.hooks.hook import LEADS_SENTINEL, Context, Event, Hook, Lead, Offer
from sidecar.hooks.offers import how_to_show
from sidecar.hooks.selection import SEPARATOR, Block, Selection, as_text, fits, has_room_for_all, is_current
from sidecar.notes.reasons import Reason
from sidecar.recall.evidence import evidence_of
from sidecar.recall.gate import Candidate
from sidecar.record import Record
from sidecar.text import UNSEEN

MOST_CHARS = 240
"""The longest that the line of one lead may be."""

_OPENING = f"{LEADS_SENTINEL}\nThese may be relevant. Open one only if it bears on the task:"
_DISPUTED = "(Disputed) "
_LEAST_ABOUT_CHARS = 40
_MOST_WHY_CHARS = 50
_MOST_WHY_WORDS = 4
_SHORT_NOTE_CHARS = 160
"""A note of at most this length is quoted whole."""
_NOTES_REMEMBERED = 256
_OPENING_CHARS = 1_500
"""How far into a note to look for its first sentence."""

_DESCRIPTION = re.compile(r"(?im)^description:[ \t]*[>|]?[+-]?\s*(.+(?:\n[ \t]+.+)*)")
_CODE_BLOCK = re.compile(r"(?ms)^(```|~~~).*?(?:^\1|\Z)")
_NOT_PROSE = re.compile(r"(?m)^[ \t]*(?:#{1,6} |title:|\||\[?!\[|<|[-=*_]{3,}$).*")
_LINE_MARK = re.compile(r"(?m)^[ \t]*(?:[-*+>]|\d+\.) +")
_LINK = re.compile(r"\[([^][\n]*)\]\([^()\n]*\)")
_FIRST_SENTENCE = re.compile(r".{30,}?(?:[.!?](?= )|[。！？])")
_LINE_BREAK = re.compile("[\n\u2028\u2029]")


class GivenLead(Record):
    """A lead that the pipeline gives, with its finished line."""

    hook: Hook
    lead: Lead
    text: str


def to_notes(
    hook: Hook, candidates: list[Candidate], offers: list[Offer], event: Event, context: Context
) -> list[Lead]:
    """Return a lead to each note that passed the gate but may find no room, and to the best near misses.

    The near misses are cut before a session's earlier leads are taken out, so asking again never digs up weaker notes.
    """
    may_lack_room = not has_room_for_all(hook, offers, event)
    leads = []
    places_left = event.leads
    for candidate, offer in zip(candidates, offers, strict=True):
        is_miss = offer.withheld in (Reason.BELOW_THRESHOLD, Reason.OVER_LIMIT)
        is_near_miss = is_miss and places_left > 0 and candidate.merits_lead
        may_be_left_out = may_lack_room and not offer.withheld
        if not (is_near_miss or may_be_left_out) or _holds_credential(candidate, context):
            continue
        if is_near_miss:
            places_left -= 1
        if _key(offer.ref) not in context.delivered:  # `select` would drop it, so it is not worth writing
            leads.append(_lead_to(candidate, offer, event, context))
    return leads


def _holds_credential(candidate: Candidate, context: Context) -> bool:
    """Whether any section of the note has a credential. An agent that opened the file would read it."""
    facts = candidate.description.snapshot.facts.get(candidate.description.section.path)
    return bool(facts and context.library.eligibility.credentials(facts))


def _lead_to(candidate: Candidate, offer: Offer, event: Event, context: Context) -> Lead:
    snapshot = candidate.description.snapshot
    section = candidate.description.section
    opening = section
    if section.number:
        opening = snapshot.reader.section(section.path, 0) or section
    return Lead(
        ref=offer.ref,
        about=_about(snapshot.title(section.path), opening.text),
        why=_why(candidate, offer),
        how=_how(offer.ref, snapshot.bundle.root, section.path, context.config.root, event.cwd),
        hash=offer.hash,
        note=offer.source,
        twins=offer.twins,
        is_current=offer.is_current,
        is_disputed=candidate.is_disputed,
    )


@lru_cache(maxsize=_NOTES_REMEMBERED)
def _about(title: str, opening: str) -> str:
    """Return a note's title with its description, its first sentence, or all of it if it is short."""
    opening = opening[:_OPENING_CHARS]
    description = _DESCRIPTION.search(opening.partition("\n\n")[0])
    if description:
        summary = _one_line(description[1]).strip("\"'")
    else:
        prose = _NOT_PROSE.sub("", _CODE_BLOCK.sub("", opening))
        summary = _one_line(_LINK.sub(r"\1", _LINE_MARK.sub("", prose)).replace("**", ""))
    sentence = _FIRST_SENTENCE.match(summary)
    if sentence and len(opening) > _SHORT_NOTE_CHARS:
        summary = sentence[0]
    if summary.startswith(title):
        return summary
    return f"{title}: {summary}" if summary else title


def _why(candidate: Candidate, offer: Offer) -> str:
    """Return a few words on why the note may apply."""
    evidence = offer.evidence or evidence_of(candidate, False)
    words = list(evidence.matched[:_MOST_WHY_WORDS])
    while len(words) > 1 and len(_matches(words)) > _MOST_WHY_CHARS:
        words.pop()
    return _matches(words) if words else "near in meaning"


def _matches(words: list[str]) -> str:
    return f"matches {', '.join(words)}"


@lru_cache(maxsize=_NOTES_REMEMBERED)
def _how(ref: str, bundle_root: Path, path: str, root: Path, cwd: str | None) -> str:
    """Return how to open a note. Agents read a file in their workspace without asking for permission."""
    file = bundle_root / path
    if file.is_relative_to(root):
        return f"Read {Path(os.path.relpath(file, cwd or root)).as_posix()}"
    return how_to_show(ref)


def select(
    leads: Sequence[tuple[Hook, Lead]], event: Event, notes: Selection, session_keys: Set[str]
) -> list[GivenLead]:
    """Return the leads to give, in the room that the notes have left. `session_keys` is what the session has had."""
    if not leads:
        return []
    known = set(session_keys)
    known.update(key for verdict in notes.delivered for key in verdict.offer.keys)
    known.update([key.rpartition(":")[0] for key in known if ":" in key])  # one part of a note stands for the note
    note_blocks = notes.blocks()
    given: list[GivenLead] = []
    counts = Counter[bool]()  # leads to notes and leads into history each have the event's limit
    for hook, lead in leads:
        is_history = lead.source is not None
        if counts[is_history] >= event.leads or _is_known(lead, known):
            continue
        with_this_lead = [*given, GivenLead(hook=hook, lead=lead, text=line(lead))]
        text = "".join(SEPARATOR + block.text for block in note_blocks + blocks(with_this_lead))
        if fits(text, event) and is_current(lead):
            given = with_this_lead
            counts[is_history] += 1
            known.update(keys(lead))
    return given


def keys(lead: Lead) -> list[str]:
    """Return the keys under which a session is known to have been led to this. No offer has such a key."""
    return [_key(name) for name in (lead.ref, lead.hash, *lead.twins) if name]


def _key(name: str) -> str:
    """Return the key of a lead to a ref or a hash. It has no colon, which in a key marks a part of a note."""
    return f"{name}@lead".replace(":", "@")


def _is_known(lead: Lead, known: Set[str]) -> bool:
    """Whether the session has the thing or a twin of it, or was led to either."""
    names = filter(None, (lead.ref, lead.hash, *lead.twins))
    return any(name in known or _key(name) in known for name in names)


def line(lead: Lead) -> str:
    """Return a lead as one line that is only ever text. What it is about is cut first, and how to open it never is."""
    why = _shortened(_one_line(lead.why), _MOST_WHY_CHARS)
    why = f" ({why})" if why else ""
    how = as_text(f" | {_LINE_BREAK.sub(' ', lead.how)}") if lead.how else ""
    room = MOST_CHARS - _LEAST_ABOUT_CHARS
    ending = next(choice for choice in (why + how, how, why) if len(choice) <= room)
    about = _one_line((_DISPUTED if lead.is_disputed else "") + lead.about)
    return _shortened(about, MOST_CHARS - len(ending)) + ending


def blocks(given: Sequence[GivenLead]) -> list[Block]:
    """Return one block for each hook that gave a lead."""
    texts: dict[str, str] = {}
    for lead in given:
        texts[lead.hook.name] = f"{texts.get(lead.hook.name, _OPENING)}\n- {lead.text}"
    return [Block(hook=hook, text=text) for hook, text in texts.items()]


def _one_line(text: str) -> str:
    return as_text(" ".join(UNSEEN.sub("", text).split()))


def _shortened(text: str, most_chars: int) -> str:
    return text if len(text) <= most_chars else f"{text[: most_chars - 1].rstrip()}…"
