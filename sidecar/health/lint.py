"""The checks on one note's text. An editor runs them on its buffer, and `sidecar lint` on the files."""

import difflib
import posixpath
import re
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Literal, get_args
from urllib.parse import quote

from sidecar.actions.matching import is_too_broad, matches_nothing
from sidecar.actions.new_triggers import faults_in_paths
from sidecar.errors import Refusal
from sidecar.index.wording import is_template
from sidecar.notes import cue_file, cues, frontmatter, globs, note, refs, secrets, sources
from sidecar.notes.bundles import Located
from sidecar.notes.frontmatter import Header
from sidecar.notes.markdown import Link, anchor
from sidecar.notes.note import Note
from sidecar.notes.reasons import Reason
from sidecar.recall import links
from sidecar.recall.library import Library, is_too_generic
from sidecar.recall.links import LinkChecker
from sidecar.record import Record
from sidecar.review import broad_cues

Severity = Literal["error", "warning", "information"]
Span = tuple[int, int]

Code = Literal[
    "unreadable",
    "frontmatter",
    "secret",
    "merge-conflict",
    "broken-link",
    "expired",
    "duplicate",
    "source-outside",
    "source-changed",
    "source-unrecorded",
    "misspelt-key",
    "unknown-genre",
    "too-many-cues",
    "unread-cue",
    "broad-cue",
    "too-generic",
    "windows-1252",
    "broad-trigger",
    "bad-guard",
    "bad-trigger",
]
CODES: tuple[Code, ...] = get_args(Code)

_MOST_OF_A_KIND = 100
_TRIGGER_KEYS = ("cues", "genre", "paths", "commands", "guard", "keywords", "pinned")
_CONFLICT_MARKER = re.compile(r"^([<|=>])\1{6}(?![^ \r\n])[^\n]*\n?", re.MULTILINE)


class Fix(Record):
    """An edit that mends a fault: `text` takes the place of the characters in `span`."""

    title: str
    span: Span
    text: str


class Fault(Record):
    """One thing that is wrong in a note, at a span of its characters."""

    code: Code
    severity: Severity
    span: Span
    message: str
    fixes: tuple[Fix, ...] = ()
    link: Link | None = None
    """For a link to a missing note, that link."""


def lint(library: Library, at: Located, content: str, checker: LinkChecker | None = None) -> list[Fault]:
    """Return the faults in a note's text, in their order there. Pass one `checker` for all the notes of a run."""
    first_line = (0, len(re.split("[\r\n]", content, maxsplit=1)[0]))
    try:
        parsed = note.parse(at.path, content.encode())
        header = frontmatter.parse(content)
    except Refusal as refusal:
        return [Fault("unreadable", "error", first_line, f"This file is not indexed: {refusal.message}.")]
    faults = [
        *_frontmatter(header, content, first_line),
        *_expiry(library, parsed, header, content, first_line),
        *_keys(header),
        *_cues(header, first_line),
        *_broad_cues(library, parsed.cues, content, _span_of(header, "cues") or first_line),
        *_actions(library, parsed, header, first_line),
        *islice(_links(checker or LinkChecker(library), at, header, content), _MOST_OF_A_KIND),
        *_encoding(library, at, first_line),
        *_credentials(library, content),
        *_conflicts(parsed, content),
        *_sources(library, at, parsed, header, content),
        *_usefulness(library, at, parsed, first_line),
    ]
    return sorted(faults, key=lambda fault: fault.span)


def lint_cue_file(library: Library, content: str, only_refs: Container[str] | None = None) -> list[Fault]:
    """Return the faults in the cues that a cue file's text gives to all notes, or only to those with these refs."""
    faults: list[Fault] = []
    for ref, cue_entry, span in cue_file.entries_in(content):
        if only_refs is None or ref in only_refs:
            faults += _broad_cues(library, cue_entry.cues, content, span)
    return faults


def _frontmatter(header: Header, content: str, first_line: Span) -> Iterator[Fault]:
    if not header.problem:
        return
    fixes: tuple[Fix, ...] = ()
    if missing := frontmatter.missing_rule(content, header):
        offset, rule = missing
        fixes = (Fix("Close the frontmatter", (offset, offset), rule),)
    yield Fault("frontmatter", "error", first_line, f"In this note, {header.problem}.", fixes)


def _expiry(library: Library, parsed: Note, header: Header, content: str, first_line: Span) -> Iterator[Fault]:
    expires = parsed.facts.expires
    if expires is None or expires > library.clock():
        return
    span = _span_of(header, "expires") or first_line
    line_end = content.find("\n", span[1]) + 1
    fixes = (Fix("Remove the expiry", (span[0], line_end), ""),) if header.end else ()
    if expires:
        yield Fault("expired", "warning", span, "This note has expired, so it is never delivered.", fixes)
    else:  # a date that cannot be read is kept as 0
        yield Fault("frontmatter", "warning", span, f"In this note, {parsed.problem}.", fixes)


def _keys(header: Header) -> Iterator[Fault]:
    """Yield a fault for each key that is nearly one that says when the note is needed. Any other key is allowed."""
    absent = [key for key in _TRIGGER_KEYS if key not in header.fields]
    for entry in header.entries:
        written = re.match(r"[\w-]+", entry.source)
        if not entry.key or not written:
            continue
        for meant in difflib.get_close_matches(entry.key, absent, n=1, cutoff=0.8):
            span = (entry.start, entry.start + written.end())
            fix = Fix(f"Change it to {meant}", span, meant)
            yield Fault("misspelt-key", "information", span, f"This key does nothing. Is it `{meant}`?", (fix,))


def _choices(header: Header, key: str, values: Iterable[str]) -> tuple[Fix, ...]:
    """Return a fix for each of the values, which sets the key to it."""
    span = _span_of(header, key)
    if not span:
        return ()
    fixes = []
    for value in values:
        line = f'{key} = "{value}"' if header.is_toml else f"{key}: {value}"
        fixes.append(Fix(f"Change it to {value}", span, line))
    return tuple(fixes)


def _cues(header: Header, first_line: Span) -> Iterator[Fault]:
    try:
        cues.known_genre(header.text("genre"))
    except Refusal as refusal:
        span = _span_of(header, "genre") or first_line
        fixes = _choices(header, "genre", note.GENRES)
        yield Fault("unknown-genre", "warning", span, f"{refusal} It is ignored.", fixes)
    span = _span_of(header, "cues") or first_line
    count = len(set(header.texts("cues")))
    if count > note.MOST_CUES:
        yield Fault("too-many-cues", "warning", span, f"Only the first {note.MOST_CUES} of these {count} cues count.")
    written = header.fields.get("cues")
    items = written if isinstance(written, list) else [written]
    if any(isinstance(item, dict) for item in items):
        yield Fault("unread-cue", "warning", span, "A cue that holds a colon is ignored unless it is in quotes.")


def _broad_cues(library: Library, written: Iterable[str], content: str, within: Span) -> Iterator[Fault]:
    """Yield a fault at each broad cue, or at all of `within` for one that is spelled there with escapes."""
    for cue, message in broad_cues.warnings(written, library.weights).items():
        whole_item = re.compile(rf"""["'\[,:-][ \t]*({re.escape(cue)})[ \t]*(?:["',\]#\r\n]|$)""")
        found = whole_item.search(content, *within)
        yield Fault("broad-cue", "warning", found.span(1) if found else within, message)


def _actions(library: Library, parsed: Note, header: Header, first_line: Span) -> Iterator[Fault]:
    facts = parsed.facts
    span = _span_of(header, "guard") or first_line
    written = header.text("guard")
    if written and not facts.guard:
        message = f"A guard is `deny` or `ask`, so {written[:40]!r} guards nothing."
        yield Fault("bad-guard", "warning", span, message, _choices(header, "guard", note.GUARDS))
    elif facts.guard and not (facts.commands or facts.paths):
        yield Fault("bad-guard", "warning", span, "A guard needs `commands` or `paths`.")
    for entry in filter(is_too_broad, facts.commands):
        message = f"{entry!r} would match nearly every command. Add the words that matter."
        yield Fault("broad-trigger", "warning", _span_of(header, "commands") or first_line, message)
    for entry in facts.commands:
        if not is_too_broad(entry) and matches_nothing(entry):
            message = f"{entry!r} would match no command. Give one program and single words from its arguments."
            yield Fault("bad-trigger", "warning", _span_of(header, "commands") or first_line, message)
    for message in faults_in_paths(facts.paths, library.config.root):
        yield Fault("bad-trigger", "warning", _span_of(header, "paths") or first_line, message)
    if globs.names_everything(facts.paths) and not facts.pinned:
        message = "A glob that would match every file is ignored. Narrow it, or pin the note."
        yield Fault("broad-trigger", "warning", _span_of(header, "paths") or first_line, message)


def _links(checker: LinkChecker, at: Located, header: Header, content: str) -> Iterator[Fault]:
    for link in links.links_in(content, header):
        span = (link.start, link.end)
        name, _, wanted = link.target.partition("#")
        if checker.is_broken(at, link):
            yield Fault("broken-link", "warning", span, f"There is no note {link.target}.", link=link)
        elif target := checker.lacking_heading(at, content, link):
            headings = [heading.text if link.kind == "wiki" else anchor(heading.text) for heading in target.headings]
            nearest = difflib.get_close_matches(wanted, headings, n=3, cutoff=0.5)
            fixes = tuple(Fix(f"Link to #{heading}", span, f"{name}#{heading}") for heading in nearest)
            yield Fault("broken-link", "warning", span, f"{name or 'This note'} has no heading {wanted}.", fixes)


def fixes_for(library: Library, at: Located, fault: Fault) -> tuple[Fix, ...]:
    """Return a fault's fixes. For a link to a missing note, they link to the notes with the nearest names.

    Finding those takes a look at every note, so it is done only when an editor asks.
    """
    link = fault.link
    if not link:
        return fault.fixes
    bundle, slashes, written = link.target.partition("#")[0].rpartition("//")
    prefix = bundle + slashes
    paths = library.snapshots(bundle if bundle in library.indexes else at.bundle.name)[0].paths
    if link.kind == "file":
        folder = posixpath.dirname(at.path) or "."
        names = [quote(posixpath.relpath(path, folder)) for path in paths]
    elif link.kind == "wiki" and "/" not in written:
        names = [posixpath.basename(refs.name_of(path)) for path in paths]
    else:
        names = [refs.name_of(path) for path in paths]
    span = (link.start, link.start + len(prefix + written))
    return tuple(Fix(f"Link to {name}", span, prefix + name) for name in _nearest_names(written, names))


def _nearest_names(written: str, names: list[str]) -> list[str]:
    """Return up to three names: first those that are near as a whole, then those with a near stem in any folder."""
    nearest = difflib.get_close_matches(written, names, n=3, cutoff=0.75)
    for stem in difflib.get_close_matches(_stem(written), set(map(_stem, names)), n=3, cutoff=0.75):
        nearest += [name for name in names if _stem(name) == stem]
    return list(dict.fromkeys(nearest))[:3]


def _stem(name: str) -> str:
    return posixpath.basename(name).lower().removesuffix(".md")


def _encoding(library: Library, at: Located, first_line: Span) -> Iterator[Fault]:
    entry = library.snapshot(at.bundle).notes.get(at.path)
    if entry and entry.is_windows_1252:
        message = "This file is not UTF-8, so it is read as Windows-1252. If that garbles it, save it as UTF-8."
        yield Fault("windows-1252", "information", first_line, message)


def _credentials(library: Library, content: str) -> Iterator[Fault]:
    for secret in secrets.find(content)[:_MOST_OF_A_KIND]:
        if secret.fingerprint not in library.config.settings.secrets.allow:
            span = (secret.start, secret.end)
            message = f"This text is never delivered, since it {secrets.describe(secret.kind, secret.fingerprint)}"
            yield Fault("secret", "error", span, message, (Fix("Take the credential out", span, "<redacted>"),))


def _conflicts(parsed: Note, content: str) -> Iterator[Fault]:
    if parsed.facts.reason is not Reason.MERGE_CONFLICT:
        return
    if note.is_conflict_copy(parsed.path):
        yield Fault("merge-conflict", "error", (0, 0), f"In this note, {parsed.problem}.")
    markers = list(_CONFLICT_MARKER.finditer(content))
    # A whole conflict has the markers `<=>`, or `<|=>` if it shows the base. A lone `<` is a fault with no fix.
    shapes = re.finditer(r"<(\|?=>)?", "".join(marker[1] for marker in markers))
    for shape in islice(shapes, _MOST_OF_A_KIND):
        first, *rest = markers[shape.start() : shape.end()]
        fixes: tuple[Fix, ...] = ()
        if rest:
            sides = {
                "ours": content[first.end() : rest[0].start()],
                "theirs": content[rest[-2].end() : rest[-1].start()],
            }
            fixes = tuple(Fix(f"Keep {side}", (first.start(), rest[-1].end()), kept) for side, kept in sides.items())
        span = first.start(), first.start() + len(first[0].rstrip())
        yield Fault("merge-conflict", "error", span, "A note with conflict markers is never delivered.", fixes)


def _sources(library: Library, at: Located, parsed: Note, header: Header, content: str) -> Iterator[Fault]:
    root = library.config.root
    span = _span_of(header, "sources") or (0, 0)

    def recording(title: str) -> tuple[Fix, ...]:
        """Return the fix that writes the sources' present hashes, unless it would take out a source that is gone."""
        if sources.gone(root, parsed.facts):
            return ()
        vouched = sources.vouched_for(root, at.bundle.root, content)
        return (Fix(title, (0, header.end), vouched[: frontmatter.parse(vouched).end]),)

    for source, hash in parsed.facts.sources:
        if sources.within(root, source) is None:
            yield Fault("source-outside", "warning", span, f"The source {source} lies outside the workspace.")
        elif source in dict(parsed.facts.source_quotes):
            continue
        elif not hash and sources.hash_of(root, source):
            message = f"No hash of {source} is recorded, so a change to it will go unnoticed."
            yield Fault("source-unrecorded", "warning", span, message, recording("Record the sources' hashes"))
        elif not hash:
            yield Fault("source-unrecorded", "information", span, f"The source {source} is no file in this workspace.")
    for source in sources.changed(root, parsed.facts):
        fixes = recording("Still true: record the sources as they are now")
        quote = dict(parsed.facts.source_quotes).get(source)
        how_it_changed = f'no longer says "{quote}"' if quote else "has changed"
        what = how_it_changed if sources.hash_of(root, source) else "is gone"
        yield Fault(
            "source-changed", "warning", span, f"The source {source} {what}, so this note may be out of date.", fixes
        )


def _usefulness(library: Library, at: Located, parsed: Note, first_line: Span) -> Iterator[Fault]:
    reason = parsed.facts.reason
    if reason is not Reason.SUPERSEDED and is_too_generic(parsed, library.weights):
        yield Fault("too-generic", "information", first_line, "This note is too generic ever to be delivered.")
    copies = _copies(library, at, parsed)
    if copies and not reason and not is_template(parsed):
        yield Fault("duplicate", "warning", first_line, f"This note is a duplicate of {at.bundle.ref(copies[0])}.")


def _copies(library: Library, at: Located, parsed: Note) -> list[str]:
    """Return the paths of the other current notes with the same body and properties, but for a promoted twin."""
    snapshot = library.snapshot(at.bundle)
    itself_and_twins = (at.path, *snapshot.twins.get(at.path, ()))
    return [
        path
        for path in snapshot.by_body.get(parsed.body_key, ())
        if path not in itself_and_twins
        and not library.eligibility.note_reason(snapshot, path)
        and snapshot.notes[path].properties == parsed.properties_key
    ]


def _span_of(header: Header, key: str) -> Span | None:
    """Return where a key and its value stand in the frontmatter, if they do."""
    entry = header.entry(key)
    return (entry.start, entry.start + len(entry.source.rstrip())) if entry else None
