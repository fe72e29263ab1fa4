"""What one Markdown file says, in the conventions of akm, gptme, Obsidian and Agent Skills alike."""

import re
from itertools import pairwise
from typing import Literal, get_args

from msgspec.structs import replace

from sidecar import clock, files, text
from sidecar.errors import Refusal
from sidecar.notes import copies, disputes, frontmatter, refs, scopes, secrets
from sidecar.notes.frontmatter import Header, RawField
from sidecar.notes.markdown import MAX_SECTION_CHARS, Markdown, may_have_links, split_sections, without_comments
from sidecar.notes.reasons import Reason
from sidecar.patterns import lazy_pattern
from sidecar.record import Record

MAX_BYTES = 4 * 1024 * 1024
SLICE_CHARS = 200_000
"""A larger note is parsed and indexed a slice at a time, so that a short run can stop between two."""


Genre = Literal["rule", "reference", "spec", "record", "index"]
"""What kind of text a note is: how to work, how things are, what to build, what happened, or a list of other notes."""
GENRES: tuple[Genre, ...] = get_args(Genre)

Guard = Literal["deny", "ask"]
GUARDS: tuple[Guard, ...] = get_args(Guard)

MOST_CUES = 24
"""Each cue costs a vector, and gives chance one more try."""

_MOST_CONFINED_SECRETS = 100
"""A note with more credentials is a list of them, and none of it is delivered."""

_RETIRED = lazy_pattern(r"(?i)superseded|historical|deprecated|contradicted|archived|obsolete|retired|rejected")
_CONFLICT = (r"^<{7}(?: |$)", r"^={7}$", r"^>{7}(?: |$)")

# Keys that say when a note is needed. They are never delivered, however they are written.
_SELECTION_KEYS = ("cues", "genre", "commands", "guard", "alwaysapply", "globs", "applyto", "filematchpattern")
_LONGEST_TITLE = 200
_SUMMARIES = ("title", "description")
_DISTINGUISHING = ("date", "id", "version")
"""Bookkeeping that still tells one note from another."""
_INLINE_FILE = lazy_pattern(r"data:[\w/+.-]{0,100}(?:;[\w=-]{1,40}){0,4};base64,[A-Za-z0-9+/=]{100,}+")
_MDX_IMPORTS = lazy_pattern(r"\A(?:import [^\n]*['\"];?\s*\n)+")
_CONFLICT_COPY = lazy_pattern(  # Dropbox, Nextcloud and Obsidian; Syncthing; Seafile and Drive; ownCloud and Synology
    r"(?i)\([^()/]*conflicted copy[^/]*\)|\.sync-conflict-\d|\((?:sf|case )?conflict\b[^()/]*\)"
    r"|_conflict-\d{8}|\d_conflict\.\w+$"
)
# Keys that steer a tool. Any other key may be prose that only looks like a header, so it stays in the text.
_BOOKKEEPING = frozenset(
    """aliases allowedtools beliefstate capturemode created createdat cssclasses date draft excludeagent expires
    generated id keywords layout license match metadata modified name origin paths permalink pinned promotedfrom
    sidebarposition slug sourcehashes sourcequotes sources status supersededby supersedes tags type updated updatedat
    verified version xrefs""".split()  # noqa: SIM905
)


class Facts(Record, gc=False):
    """What decides whether a note is delivered, apart from its text. Most notes have none of it."""

    reason: Reason | None = None
    """Why it is never delivered, as far as its own text tells."""
    expires: float | None = None
    secrets: tuple[tuple[str, str], ...] = ()
    """The kind and fingerprint of each credential."""
    supersedes: tuple[str, ...] = ()
    triggers: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    guard: Guard | None = None
    pinned: bool = False
    is_on_request: bool = False
    """Whether it says outright that it does not always apply."""
    promoted_from: str = ""
    sources: tuple[tuple[str, str], ...] = ()
    """Each path with its recorded hash, or with none."""
    secret_sections: tuple[tuple[str, int], ...] = ()
    """The fingerprint of each credential that stands only in some sections, with the number of each such section."""
    source_quotes: tuple[tuple[str, str], ...] = ()
    """Each source of which only some words count, with those words."""
    mark: disputes.Mark = disputes.Mark()


class Note(Record):
    """One parsed file. `parse` makes it from the bytes alone, so equal files give equal notes."""

    path: str
    hash: str
    header: Header
    title: str
    """The title that the note gives itself, or empty. A file's name is a title only for want of one."""
    tags: list[str]
    body: str
    prose: str
    """What a reader needs: the body without comments, under whatever in the header is not bookkeeping."""
    facts: Facts
    markdown: Markdown
    """The structure of `prose`."""
    problem: str | None
    cues: tuple[str, ...] = ()
    """Things that someone would type when the note is needed."""
    genre: Genre | None = None

    @property
    def body_key(self) -> int:
        """A key that is equal for notes with the same body, whatever their frontmatter."""
        return body_key(self.body or self.prose)

    @property
    def copy_key(self) -> int:
        """A key that is equal for notes that tell an agent the same, whichever tool's frontmatter they have."""
        properties = self.properties if self.header.fields else {}
        delivered = sorted(item for item in properties.items() if item[0] not in _DISTINGUISHING)
        return files.short_digest(f"{delivered}{copies.words_of(self.body) or self.prose}")

    @property
    def properties(self) -> dict[str, str]:
        """What its frontmatter says of its subject, such as `port: 7001`. Notes that differ in these are no copies."""
        header = self.header
        return {
            entry.key: text.essence(str(header.fields[entry.key]))
            for entry in header.entries
            if header.fields.get(entry.key) and _is_property(entry, header)
        }

    @property
    def properties_key(self) -> int:
        """A key that is equal for notes with the same properties, and 0 for a note with none."""
        properties = self.properties if self.header.fields else {}
        return files.short_digest(repr(sorted(properties.items()))) if properties else 0

    def slices(self) -> list[Markdown]:
        """Return its prose, cut at blank lines into parts of at most `SLICE_CHARS`."""
        prose = self.prose
        if len(prose) <= SLICE_CHARS:
            return [self.markdown]
        cuts = [0]
        while len(prose) - cuts[-1] > SLICE_CHARS:
            end = cuts[-1] + SLICE_CHARS
            cuts.append(prose.rfind("\n\n", end - SLICE_CHARS // 2, end) + 1 or end)
        return [Markdown(prose[start:end]) for start, end in pairwise([*cuts, len(prose)])]

    @property
    def may_link(self) -> bool:
        """Whether it is worth parsing for links."""
        return may_have_links(self.body) or any(key in self.header.fields for key in frontmatter.REF_KEYS)

    @property
    def labels(self) -> str:
        """Words that find the note without being part of its prose."""
        name = refs.name_of(self.path).rpartition("/")[2]
        return " ".join([name, *self.tags, *self.header.texts("name"), *self.header.texts("aliases")])


def body_key(body: str) -> int:
    """Return a key that is equal for bodies that differ only in spacing or Unicode form."""
    return files.short_digest(text.essence(body))


def check_size(size: int, what: str = "it") -> None:
    """Refuse a size that is too large for a note. `what` names the thing in the message."""
    if size > MAX_BYTES:
        raise Refusal("too_large", f"{what} is over the limit of {MAX_BYTES >> 20} MiB for a note")


def parse(path: str, data: bytes) -> Note:
    """Return the note in a file. Refuse one that is past a limit or is not text, in words that can follow its path."""
    check_size(len(data))
    content = _decoded(data)
    header = frontmatter.parse(content)
    body = content[header.end :].strip("\n").rstrip()
    header_prose = "".join(entry.source for entry in header.entries if not _is_bookkeeping(entry, header)).strip()
    readable_body = _readable(path, body)
    prose = f"{header_prose}\n\n{readable_body}".strip("\n") if header_prose else readable_body
    markdown = Markdown(prose)
    if header_prose or len(readable_body) > SLICE_CHARS:
        title = _title(header, Markdown(readable_body[: MAX_SECTION_CHARS * 2]))
    else:
        title = _title(header, markdown)

    expires, expiry_problem = _expiry(header)
    facts = Facts(
        reason=_reason(path, header, content, has_text=bool(readable_body or header.text("description"))),
        expires=expires,
        secrets=_credentials(content),
    )
    if header.fields:
        facts = _with_header_facts(facts, header, content)
    if facts.secrets and MAX_SECTION_CHARS < len(prose) <= SLICE_CHARS:
        facts = replace(facts, secret_sections=_secret_sections(markdown, f"{title}\n{content[: header.end]}"))
    problem = expiry_problem or header.problem
    if is_conflict_copy(path):
        problem = "it is a sync tool's conflict copy, so it is never delivered. Merge it into the original"
    return Note(
        path=path,
        hash=files.digest(data),
        header=header,
        title=title,
        tags=[tag.lstrip("#") for tag in items(header, "tags")],
        body=body,
        prose=prose,
        facts=facts,
        markdown=markdown,
        problem=problem,
        cues=tuple(dict.fromkeys(header.texts("cues")))[:MOST_CUES],
        genre=_genre(header),
    )


def _decoded(data: bytes) -> str:
    """Return a file's text with LF line ends and without NUL characters. Refuse a file that is not text."""
    content = text.decode(data).rstrip("\0\x1a")
    if "\0" in content:
        if _looks_binary(content[:8_000]):
            raise Refusal("refused", "it is not a text file")
        content = content.replace("\0", "")
    if "\r" in content:
        content = re.sub(r"\r+\n?", _as_line_feeds, content)
    return content


def _looks_binary(sample: str) -> bool:
    """Return whether more than one character in 50 is a control character. A short text may have two."""
    controls = re.findall("[\0-\x08\x0e-\x1a]", sample)
    return 50 * len(controls) > max(len(sample), 100)


def _as_line_feeds(line_ends: re.Match[str]) -> str:
    """Return one LF for any number of CRs before an LF, and otherwise one for each CR."""
    return "\n" if "\n" in line_ends[0] else "\n" * len(line_ends[0])


def _credentials(content: str) -> tuple[tuple[str, str], ...]:
    """Return the kind and fingerprint of each different credential."""
    found = [(secret.kind, secret.fingerprint) for secret in secrets.find(_without_files(content))]
    return tuple(dict.fromkeys(found))


def _with_header_facts(facts: Facts, header: Header, content: str) -> Facts:
    written_guard = header.text("guard").lower()
    return replace(
        facts,
        supersedes=tuple(items(header, "supersedes")),
        triggers=(*items(header, "keywords"), *items(header, "match", "keywords")),
        commands=tuple(commands(header)),
        guard=next((guard for guard in GUARDS if guard == written_guard), None),
        paths=scopes.paths(header),
        sources=sources(header),
        source_quotes=source_quotes(header),
        promoted_from=header.text("promotedfrom"),
        pinned=scopes.is_pinned(header),
        is_on_request=scopes.is_on_request(header),
        mark=disputes.mark_of(content, header),
    )


def _secret_sections(markdown: Markdown, label: str) -> tuple[tuple[str, int], ...]:
    """Return each credential's fingerprint with each section that holds any of it, also where it is only repeated.

    One that is in the `label`, which is the title and the frontmatter, is left out: it belongs to the whole note.
    """
    prose = markdown.text
    values = {prose[secret.start : secret.end]: secret.fingerprint for secret in secrets.find(prose)}
    if len(values) > _MOST_CONFINED_SECRETS:
        return ()
    in_label = {secret.fingerprint for secret in secrets.find(label)}
    in_label |= {fingerprint for value, fingerprint in values.items() if value in label}
    sections = split_sections(markdown)
    found = []
    end = 0
    for number, section in enumerate(sections):
        start = prose.find(section.text, end)
        end = start + len(section.text)
        for value, fingerprint in values.items():
            reach = len(value) - 1  # a long key may be cut between two sections
            overlaps = prose.find(value, max(start - reach, 0), end + reach) >= 0
            if (overlaps or value in section.heading) and fingerprint not in in_label:
                found.append((fingerprint, number))
    leaves_something = len({number for _, number in found}) < len(sections)
    return tuple(found) if leaves_something else ()


def is_conflict_copy(path: str) -> bool:
    """Return whether a file is named as sync tools name the second version of a file that was edited twice."""
    return "onflict" in path and bool(_CONFLICT_COPY.search(path))


def _without_files(content: str) -> str:
    """Return a text without the files that are embedded in it as base64."""
    return _INLINE_FILE.sub("data:…", content) if ";base64," in content else content


def _readable(path: str, body: str) -> str:
    """Return a body as a reader of the rendered page sees it. A huge note keeps its comments, to spare a parse."""
    shown = _without_files(body)
    if path.endswith(".mdx"):
        shown = _MDX_IMPORTS.sub("", shown)
    if len(shown) <= SLICE_CHARS:
        shown = without_comments(shown)
    return body if shown is body else shown.strip("\n").rstrip()


def _genre(header: Header) -> Genre | None:
    written = header.text("genre").lower()
    return next((genre for genre in GENRES if genre == written), None)


def _is_bookkeeping(entry: RawField, header: Header) -> bool:
    """Return whether an entry of the header is meant for a tool, and so is not delivered.

    `Status: the cluster is down until Monday` is prose, since tools write no capitals and no sentences.
    """
    if not entry.key:
        return False
    value = header.fields.get(entry.key)
    is_lower_case = entry.source[0].islower()
    was_left_empty_by_a_template = is_lower_case and not value and entry.source.rstrip().endswith(":")
    if was_left_empty_by_a_template:
        return True
    if entry.key in _SELECTION_KEYS or entry.key in disputes.KEYS or scopes.is_mode(header, entry.key):
        return True
    if entry.key == "reason":  # why the note was written, where it stands beside the other two
        return "origin" in header.fields and "created" in header.fields
    is_sentence = isinstance(value, str) and any(len(item.split()) > 3 for item in value.split(","))
    return entry.key in _BOOKKEEPING and is_lower_case and not is_sentence


def _is_property(entry: RawField, header: Header) -> bool:
    if entry.key in _DISTINGUISHING:
        return True
    return not (entry.key in _SUMMARIES or entry.key in _BOOKKEEPING or _is_bookkeeping(entry, header))


def _title(header: Header, body: Markdown) -> str:
    if title := header.text("title"):
        return title[:_LONGEST_TITLE]
    first = body.first_heading
    is_title = first and (first.start == 0 or (first.level == 1 and first.start < MAX_SECTION_CHARS))
    return first.text if first and is_title else header.text("name")[:_LONGEST_TITLE]


def items(header: Header, *keys: str) -> list[str]:
    """Return the list under a key, whether written as one or as `a, b`. A comma inside braces belongs to a glob."""
    found = header.texts(*keys) if header.fields else []
    if len(found) == 1:
        found = split_list(found[0])
    return [item for item in found if item]


def commands(header: Header) -> list[str]:
    """Return the entries of `commands`. In a list, a comma with no space after it belongs to its command."""
    entries = header.texts("commands")
    is_listed = isinstance(header.fields.get("commands"), list)
    if is_listed and not any(", " in entry for entry in entries):
        return entries
    return items(header, "commands")


def split_list(written: str) -> list[str]:
    """Return the items of `a, b` or of `["a", "b"]`."""
    listed = written.strip()
    if re.fullmatch(r"\[(?!\[).*\]", listed):
        listed = listed[1:-1]
    unquoted = (item.strip(" \"'") for item in re.findall(r"(?:\{[^{}]*\}|[^,])+", listed))
    return [item for item in unquoted if item]


def sources(header: Header) -> tuple[tuple[str, str], ...]:
    """Return each file under `sources` with its recorded hash, which may be empty. URLs are left out."""
    paths = [source for source in items(header, "sources") if "://" not in source]
    return tuple((path, header.text("sourcehashes", path)) for path in paths)


def source_quotes(header: Header) -> tuple[tuple[str, str], ...]:
    """Return each source that has words under `sourceQuotes`, with those words on one line."""
    quotes = ((path, header.text("sourcequotes", path)) for path, _ in sources(header))
    return tuple((path, quote) for path, quote in quotes if quote)


def _expiry(header: Header) -> tuple[float | None, str | None]:
    """Return when a note expires, and the problem with its `expires` if that cannot be read."""
    written = header.text("expires")
    if not written:
        return None, None
    expires = _parse_expiry(written)
    if expires is None:
        return 0, f"`expires: {written[:40]}` is not a date like 2030-12-31, so it counts as expired"
    return expires, None


def _parse_expiry(written: str) -> float | None:
    """Return the time that an `expires` names, or None if it names none. A bare date holds to the end of that day."""
    if date := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", written):
        start = clock.parse_time(f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}")
        return None if start is None else start + clock.DAY
    return float("inf") if written.lower() in ("never", "false", "no") else clock.parse_time(written)


def _reason(path: str, header: Header, content: str, has_text: bool) -> Reason | None:
    """Return why a note is never delivered, as far as its own path and text tell."""
    if is_conflict_copy(path) or _has_conflict_markers(content):
        return Reason.MERGE_CONFLICT
    if header.fields and _is_superseded(path, header):
        return Reason.SUPERSEDED
    return None if has_text else Reason.EMPTY


def _has_conflict_markers(content: str) -> bool:
    return "<<<<<<<" in content and all(re.search(marker, content, re.MULTILINE) for marker in _CONFLICT)


def _is_superseded(path: str, header: Header) -> bool:
    if header.text("supersededby").lower() not in frontmatter.NO_REF:
        return True
    status = (header.text("status") or header.text("metadata", "status")).lower()
    if _RETIRED.match(status) or _RETIRED.match(header.text("beliefstate")):
        return True
    follows_gptme = "match" in header.fields or refs.type_of(path) == "lessons"
    return follows_gptme and status not in ("", "active", "living")
