"""Methods that find, read and add notes."""

import bisect
from typing import Annotated, Literal

from sidecar import files, text
from sidecar.api.params import (
    Cursor,
    NewCommands,
    NewCues,
    NewGenre,
    NewGuard,
    NewPaths,
    Notices,
    OnlyBundle,
    PageSize,
    Remark,
    WriteTarget,
    doc,
)
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import cues, note, refs, secrets, sources
from sidecar.notes.markdown import Markdown, section_under
from sidecar.notes.reasons import Mark, Reason, as_mark
from sidecar.problems import as_notices, as_warnings
from sidecar.recall import prompt
from sidecar.recall.prompt import Query
from sidecar.recall.search import plain_snippet, snippet
from sidecar.recall.search import search as search_in
from sidecar.record import Record

OnlyType = Annotated[Literal["memories", "knowledge", "lessons", "skills"] | None, doc("Only this type of note.")]
Marked = Annotated[Mark | None, doc("Why the note is never delivered.")]


class SearchParams(Record):
    query: Annotated[str, doc("Plain words. Nothing in them is query syntax.")]
    limit: PageSize = 10
    bundle: OnlyBundle = None
    type: OnlyType = None
    plain: Annotated[bool, doc("Give snippets without Markdown, which takes a little longer.")] = False


class Hit(Record):
    """A note that a search found."""

    ref: str
    title: str
    score: float
    snippet: str
    section: str | None = None
    mark: Marked = None


class Hits(Record):
    hits: list[Hit]
    warnings: tuple[str, ...] = ()
    notices: Notices = ()


def search(service: Service, params: SearchParams, caller: Caller) -> Hits:
    """Find notes by words and, with the model, by meaning. Notes that are never delivered are found too."""
    library = service.library
    query = Query(library, prompt.trimmed(params.query))
    hits = []
    for match in search_in(library.snapshots(params.bundle), query, params.limit, params.type):
        snapshot = match.snapshot
        path = match.section.path
        mark = as_mark(library.eligibility.note_reason(snapshot, path))
        shown = match.section.text
        heading = match.section.heading
        title = snapshot.title(path)
        if mark == "secret":
            title = secrets.redact(title)
            # A credential can span sections, so only a note that is one section can be redacted safely.
            is_whole_note = len(snapshot.notes[path].sections) == 1
            shown = secrets.redact(shown) if is_whole_note else ""
            heading = ""
        ref = snapshot.bundle.ref(path)
        shown = plain_snippet(shown, title, query.boosts) if params.plain else snippet(shown, query.boosts)
        hits.append(
            Hit(ref=ref, title=title, score=round(match.score, 4), snippet=shown, section=heading or None, mark=mark)
        )
    problems = library.problems(params.bundle)
    return Hits(hits=hits, warnings=tuple(as_warnings(problems)), notices=as_notices(problems))


class ListParams(Record):
    bundle: OnlyBundle = None
    type: OnlyType = None
    limit: PageSize = 1_000
    cursor: Cursor = None


class Listed(Record):
    """One note in a listing."""

    ref: str
    title: str
    mark: Marked = None


class Listing(Record):
    notes: list[Listed]
    cursor: str | None = None


def list_notes(service: Service, params: ListParams, caller: Caller) -> Listing:
    """List notes by bundle and path."""
    last_bundle, slashes, last_path = (params.cursor or "//").partition("//")
    if not slashes:
        raise InvalidParams(f"{params.cursor!r} is not a cursor from knowledge/list.")
    notes: list[Listed] = []
    cursor = None
    for snapshot in sorted(service.library.snapshots(params.bundle), key=lambda snapshot: snapshot.bundle.name):
        name = snapshot.bundle.name
        start = bisect.bisect(snapshot.paths, (last_bundle, last_path), key=lambda path: (name, path))
        for path in snapshot.paths[start:]:
            if params.type in (None, refs.type_of(path)):
                if len(notes) == params.limit:
                    return Listing(notes, cursor)
                mark = as_mark(service.library.eligibility.note_reason(snapshot, path))
                notes.append(Listed(ref=snapshot.bundle.ref(path), title=snapshot.title(path), mark=mark))
                cursor = f"{name}//{path}"
    return Listing(notes)


class ShowParams(Record):
    ref: Annotated[str, doc("The note, as `[bundle//]path[#heading]`.")]
    bundle: OnlyBundle = None


class Shown(Record):
    """A note, or one section of it, as it is on the disk."""

    ref: str
    path: str
    hash: Annotated[str, doc("The SHA-256 of the whole file's bytes.")]
    content: Annotated[str, doc("The file's text without its BOM, or only the section that the ref names.")]
    section: str | None = None
    caution: Annotated[str | None, doc("For a note of an untrusted workspace.")] = None


def show(service: Service, params: ShowParams, caller: Caller) -> Shown:
    """Read a note from the disk."""
    found = service.bundles.locate(params.ref, params.bundle)
    data = found.read()
    service.state.counts.mark_shown(found.bundle.key, found.path)
    path = str(found.bundle.root / found.path)
    caution = None if found.bundle.trusted else Reason.UNTRUSTED.in_words
    if not found.heading:
        return Shown(ref=found.ref, path=path, hash=files.digest(data), content=text.decode(data), caution=caution)
    parsed = note.parse(found.path, data)
    if section := section_under(parsed.body, found.heading):
        return Shown(
            ref=found.ref,
            path=path,
            hash=parsed.hash,
            content=section.text + "\n",
            section=section.heading,
            caution=caution,
        )
    headings = [heading.text for heading in Markdown(parsed.body).headings]
    known = ", ".join(headings[:20]) or "none"
    raise Refusal("not_found", f"{found.ref} has no heading {found.heading!r}.", f"Its headings: {known}.")


class RememberParams(Record):
    text: Annotated[str, doc("What to remember, as Markdown.")]
    name: Annotated[str | None, doc("The file's name under `memories/`. By default it is made from the text.")] = None
    bundle: WriteTarget = None
    tags: Annotated[tuple[str, ...], doc("Tags for the note.")] = ()
    sources: Annotated[tuple[str, ...], doc("Files that the note describes, from the workspace's root.")] = ()
    cues: NewCues = ()
    genre: NewGenre = None
    reason: Annotated[Remark | None, doc("Why. It goes into the frontmatter, and is never delivered.")] = None
    commands: NewCommands = ()
    paths: NewPaths = ()
    guard: NewGuard = None


class Remembered(Record):
    """The memory that was written."""

    ref: str
    path: str
    proposal_id: Annotated[str, doc("The accepted proposal that records the write.")]
    warnings: tuple[str, ...] = ()


def remember(service: Service, params: RememberParams, caller: Caller) -> Remembered:
    """Write a new memory. It never overwrites a file, and refuses exact duplicates and credentials."""
    from sidecar.actions import new_triggers
    from sidecar.review import memories

    bundle = service.bundles.write_target(params.bundle)
    if not params.text.strip():
        raise InvalidParams("There is nothing to remember: the text is empty.")
    described = [sources.checked(service.config.root, source) for source in params.sources]
    written = memories.compose(params.text, tags=params.tags, sources=described)
    written = cues.added(written, params.cues, params.genre, service.settings.secrets.allow)
    triggers = new_triggers.NewTriggers(commands=params.commands, paths=params.paths, guard=params.guard)
    written = new_triggers.added(written, triggers, service.config.root, service.settings.secrets.allow)
    proposal = memories.remember(
        service.queue, service.library.indexes[bundle.name], written, params.name, params.reason
    )
    return Remembered(
        ref=bundle.ref(proposal.path),
        path=str(bundle.root / proposal.path),
        proposal_id=proposal.id,
        warnings=tuple(as_warnings([*service.config.problems, *service.state.problems()])),
    )
