"""The mark of a dispute in a note's frontmatter, which is how a dispute travels through git.

    disputed: ["2030-01-31-9c1e07: The port is 7412 now"]
    disputedBody: "3fa2c81d"
    settledDisputes: ["2030-01-02-51b0aa"]

`disputedBody` ties the complaints to the body that they were made about, so that correcting the note ends them.
`settledDisputes` tells whoever made a complaint, and still has it as feedback, that it is over.
"""

import re
from collections.abc import Iterator

from sidecar import files, text
from sidecar.notes import frontmatter
from sidecar.notes.frontmatter import Header, Value
from sidecar.record import Record

KEYS = ("disputed", "disputedbody", "settleddisputes")
CAUTION = "Disputed: someone reported that this is wrong. Check before you rely on it."

_COMPLAINT = re.compile(r"(\d{4}-\d\d-\d\d-[0-9a-f]{6}): (.*)")
_LONGEST_REASON = 1_000
_NO_DISPUTE = (*frontmatter.NO_REF, "~", "null", "0")


class Complaint(Record):
    """One report that a note is wrong. It has the same id on every machine."""

    id: str
    reason: str


class Mark(Record):
    """What a note says of its own disputes."""

    complaints: tuple[Complaint, ...] = ()
    settled: tuple[str, ...] = ()
    """The ids of the complaints that were settled."""


def id_of(at: str, reason: str) -> str:
    """Return the id of the complaint that was made at this time and for this reason."""
    return f"{at[: len('YYYY-MM-DD')]}-{_digest(at + reason)[:6]}"


def as_written(complaint: Complaint) -> Complaint:
    """Return a complaint as a mark holds it: on one line, and cut short if it is very long."""
    return Complaint(id=complaint.id, reason=" ".join(complaint.reason.split())[:_LONGEST_REASON])


def mark_of(content: str, header: Header) -> Mark:
    """Return a note's mark. It is empty if the note has none, or if its body has changed since."""
    if header.fields.keys().isdisjoint(KEYS):
        return Mark()
    body = _fingerprint(content, header)
    if header.text("disputedbody") not in ("", body):
        return Mark()
    entries = [entry for entry in _entries(header.fields.get("disputed", [])) if entry.lower() not in _NO_DISPUTE]
    return Mark(
        complaints=tuple(_complaint(entry, body) for entry in entries),
        settled=tuple(header.texts("settleddisputes")),
    )


def with_mark(content: str, mark: Mark) -> str:
    """Return a note's content with this mark in place of any other."""
    content = without_mark(content)
    if mark.complaints:
        entries = [f"{complaint.id}: {complaint.reason}" for complaint in mark.complaints]
        content = frontmatter.with_key(content, "disputed", list(entries))
    if mark.settled:
        content = frontmatter.with_key(content, "settledDisputes", list(mark.settled))
    if mark != Mark():
        content = frontmatter.with_key(content, "disputedBody", _fingerprint(content, frontmatter.parse(content)))
    return content


def without_mark(content: str) -> str:
    """Return a note's content without its mark, as an agent may read it. Nobody has reviewed a complaint's reason."""
    return frontmatter.without_keys(content, KEYS) if _header(content).entries else content


def with_mark_from(source: str, content: str) -> str:
    """Return a note's new content with the mark of `source` if both have one body, and otherwise with no mark."""
    source_header = _header(source)
    header = _header(content)
    if "disputedbody" not in source_header.fields | header.fields:
        return content
    mark = mark_of(source, source_header)
    if mark == Mark() or _fingerprint(source, source_header) != _fingerprint(content, header):
        return without_mark(content)
    return content if mark_of(content, header) == mark else with_mark(content, mark)


def renewal(content: str, relinked: str) -> tuple[int, str] | None:
    """Return where to overwrite `disputedBody` in a note, and with what, so that its mark outlasts new links."""
    header = frontmatter.parse(content)
    entry = header.entry("disputedbody")
    old = _fingerprint(content, header)
    if not entry or old not in entry.source:
        return None
    return content.index(old, entry.start), _fingerprint(relinked, frontmatter.parse(relinked))


def _entries(value: Value) -> Iterator[str]:
    """Yield each entry of `disputed` as text. To YAML, one with a colon and no quotes is a mapping."""
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict):
        yield ", ".join(f"{key}: {' '.join(_entries(item))}" for key, item in value.items())
    else:
        for item in value:
            yield from _entries(item)


def _complaint(entry: str, body: str) -> Complaint:
    """Return the complaint in one entry of `disputed`. One that was written by hand is given an id."""
    line = " ".join(entry.split())
    if found := _COMPLAINT.fullmatch(line):
        return Complaint(id=found[1], reason=found[2])
    return Complaint(id=id_of("0000-00-00", body + line), reason=line)


def _header(content: str) -> Header:
    """Return a text's header. One that is past a limit counts as none, and is refused where the text is checked."""
    return frontmatter.parse(content[: frontmatter.body_start(content)])


def _fingerprint(content: str, header: Header) -> str:
    """Return the value of `disputedBody` for a note. A change of spacing or of line ends keeps it."""
    return _digest(text.essence(content[header.end :]))[:8]


def _digest(words: str) -> str:
    return files.digest(words.encode())
