"""New memories: their names and content, and a person's direct write of one."""

import itertools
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

_MAX_WORDS = 8
_MAX_BYTES = 80
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def remember(queue: Queue, index: Index, written: str, name: str | None, reason: str | None) -> StoredProposal:
    """A person's direct write of a new memory."""
    bundle = index.bundle
    with queue.locked([bundle]):
        subject = check_new(queue, index, written)
        path = named_path(name) if name else free_path(bundle, subject)
        content = with_provenance(written, queue.timestamp(), "remember", reason)
        return write_directly(
            queue, Submission("create", f"{bundle.name}//{path}", content, reason=reason, generator="remember")
        )


def with_provenance(content: str, now: str, origin: str, reason: str | None) -> str:
    """Says in the frontmatter when, whence and why a note was made, so that this travels through git with it."""
    for key, value in {"created": now[:10], "origin": origin, "reason": " ".join((reason or "").split())}.items():
        if value and key not in frontmatter.parse(content).fields:
            content = frontmatter.with_key(content, key, value)
    return content


def check_new(queue: Queue, index: Index, written: str) -> str:
    """Refuse what cannot be a memory, or is a note already. Gives the text to name its file after."""
    parsed = submissions.checked_content("memories/new.md", None, written, queue.settings.secrets.allow).note
    index.refresh()
    snapshot = index.current()
    for path in snapshot.by_body.get(parsed.body_key, ()):
        if parsed.properties_key in (0, snapshot.notes[path].properties):
            raise Refusal("duplicate", f"{index.bundle.ref(path)} already says this.", ref=index.bundle.ref(path))
    return parsed.title or parsed.body or written


def slug(text: str, *, marks_cuts: bool = True) -> str:
    """A file name from the first words of a text, in the text's own script.

    One that is cut short ends in a hash of the whole text, so that two branches do not give it to different notes.
    """
    line = next((line for line in text[:2_000].splitlines() if any(map(str.isalnum, line))), "")
    name = "-".join(_words(line)[:_MAX_WORDS]).encode()[:_MAX_BYTES].decode(errors="ignore").rstrip("-") or "note"
    if marks_cuts and len(name) < len("-".join(_words(text[:2_000]))):
        return f"{name}-{files.digest(' '.join(text.split()).encode())[:6]}"
    return f"{name}-note" if _WINDOWS_DEVICE.fullmatch(name) else name


def _words(text: str) -> list[str]:
    plain = re.sub("['’]", "", unicodedata.normalize("NFKC", text).lower())
    return "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in plain).split()


def free_path(bundle: Bundle, text: str, taken: Container[str] = (), folder: str = "memories") -> str:
    """A path that is named for the text, and that no file has."""
    stem = f"{folder}/{slug(text)}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(f"{name}.md" for name in names if f"{name}.md" not in taken and not bundle.is_occupied(f"{name}.md"))


def named_path(name: str) -> str:
    ref = refs.parse(name)
    if ref.bundle or "#" in name:
        raise Refusal("invalid_ref", f"{name!r} cannot name a memory.", "Use a plain name, such as staging-vpn.")
    return refs.path_for(f"memories/{ref.name.removeprefix('memories/')}")


def compose(text: str, **lists: Sequence[str]) -> str:
    content = text.strip("\r\n").rstrip() + "\n"
    for key, items in lists.items():
        if items := [part for item in items for part in (note.split_list(item) if key == "tags" else [item])]:
            content = frontmatter.with_key(
                content, key, list(dict.fromkeys([*note.items(frontmatter.parse(content), key), *items]))
            )
    return content
