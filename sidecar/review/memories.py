"""New memories: their names and content, and a person's direct write of one."""

import re
import unicodedata
from collections.abc import Container, Sequence

from sidecar import files
from sidecar.errors import Refusal
from sidecar.index.index import Index
from sidecar.notes import frontmatter, note, refs
from sidecar.notes.bundles import Bundle
from sidecar.review import submissions
from sidecar.review.decisions import write_directly
from sidecar.review.queue import Queue
from sidecar.review.submissions import Submission
from sidecar.state.queue import StoredProposal

_MOST_NAME_WORDS = 8
_MOST_NAME_BYTES = 80
_CHARS_READ_FOR_NAME = 2_000
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def remember(queue: Queue, index: Index, written: str, name: str | None, reason: str | None) -> StoredProposal:
    """Write a person's new memory without review, and return the accepted proposal that records it."""
    bundle = index.bundle
    with queue.locked([bundle]):
        subject = check_new(queue, index, written)
        path = named_path(name) if name else free_path(bundle, subject)
        submission = Submission(
            kind="create",
            ref=f"{bundle.name}//{path}",
            content=with_provenance(written, queue.timestamp(), "remember", reason),
            reason=reason,
            generator="remember",
        )
        return write_directly(queue, submission)


def ref_to_propose(queue: Queue, index: Index, written: str) -> str:
    """Return a free ref for a new memory. A repeat of a note or of a pending proposal is refused."""
    bundle = index.bundle
    queue.catch_up([bundle])
    pending = queue.find([bundle], statuses=["pending"])
    subject = check_new(queue, index, written)
    prose = note.parse("new.md", written.encode()).prose
    for proposal in pending:
        if proposal.kind != "create":
            continue
        proposed = queue.blob(proposal.content_hash) or b""
        if note.parse(proposal.path, proposed).prose == prose:
            raise Refusal("duplicate", f"Proposal {proposal.id[:8]} already proposes this.")
    taken_paths = {proposal.path for proposal in pending}
    return refs.name_of(free_path(bundle, subject, taken_paths))


def with_provenance(content: str, now: str, origin: str, reason: str | None) -> str:
    """Return a note's content with its date, origin and reason in the frontmatter, so that they travel through git.

    A key that the note already has is left as it is.
    """
    provenance = {
        "created": now[: len("YYYY-MM-DD")],
        "origin": origin,
        "reason": " ".join((reason or "").split()),
    }
    for key, value in provenance.items():
        if value and key not in frontmatter.parse(content).fields:
            content = frontmatter.with_key(content, key, value)
    return content


def check_new(queue: Queue, index: Index, written: str) -> str:
    """Refuse what cannot be a memory, or is a note already. Return the text to name its file after."""
    parsed = submissions.checked_content("memories/new.md", None, written, queue.settings.secrets.allow).note
    index.refresh()
    snapshot = index.current()
    for path in snapshot.by_body.get(parsed.body_key, ()):
        adds_no_properties = parsed.properties_key in (0, snapshot.notes[path].properties)
        if adds_no_properties:
            ref = index.bundle.ref(path)
            raise Refusal("duplicate", f"{ref} already says this.", ref=ref)
    return parsed.title or parsed.body or written


def slug(text: str, *, marks_cuts: bool = True) -> str:
    """Return a file name made of the first words of a text, in the text's own script.

    With `marks_cuts`, a name that leaves words out ends in a hash of the whole text, so that two branches do not give
    it to different notes.
    """
    opening = text[:_CHARS_READ_FOR_NAME]
    first_line = next((line for line in opening.splitlines() if any(map(str.isalnum, line))), "")
    first_words = "-".join(_words(first_line)[:_MOST_NAME_WORDS])
    shortened = first_words.encode()[:_MOST_NAME_BYTES].decode(errors="ignore")
    name = shortened.rstrip("-") or "note"
    is_cut_short = len(name) < len("-".join(_words(opening)))
    if marks_cuts and is_cut_short:
        digest = files.digest(" ".join(text.split()).encode())
        return f"{name}-{digest[:6]}"
    if _WINDOWS_DEVICE.fullmatch(name):
        return f"{name}-note"
    return name


def _words(text: str) -> list[str]:
    """Return a text's words in lower case. An apostrophe does not split a word."""
    plain = re.sub("['’]", "", unicodedata.normalize("NFKC", text).lower())
    return "".join(character if _is_part_of_word(character) else " " for character in plain).split()


def _is_part_of_word(character: str) -> bool:
    """Whether a character is a letter, a mark such as an accent, or a number."""
    return unicodedata.category(character)[0] in "LMN"


def free_path(bundle: Bundle, text: str, taken: Container[str] = (), folder: str = "memories") -> str:
    """Return a path that is named for the text, that no file has, and that is not among `taken`."""
    stem = f"{folder}/{slug(text)}"
    path = f"{stem}.md"
    number = 1
    while path in taken or bundle.is_occupied(path):
        number += 1
        path = f"{stem}-{number}.md"
    return path


def named_path(name: str) -> str:
    """Return the path of the memory that a person has given this name."""
    ref = refs.parse(name)
    if ref.bundle or "#" in name:
        raise Refusal("invalid_ref", f"{name!r} cannot name a memory.", "Use a plain name, such as staging-vpn.")
    return refs.path_for(f"memories/{ref.name.removeprefix('memories/')}")


def compose(text: str, **lists: Sequence[str]) -> str:
    """Return a note's content: the text, with each list added to the frontmatter key of the same name."""
    content = text.strip("\r\n").rstrip() + "\n"
    for key, given in lists.items():
        items = list(given)
        if key == "tags":
            items = [tag for item in given for tag in note.split_list(item)]
        if items:
            present = note.items(frontmatter.parse(content), key)
            distinct = dict.fromkeys([*present, *items])
            content = frontmatter.with_key(content, key, list(distinct))
    return content
