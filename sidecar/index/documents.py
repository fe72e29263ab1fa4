"""What the index holds of a note: a document for each section."""

import re

from sidecar import files
from sidecar.index.terms import terms
from sidecar.notes import refs, sections
from sidecar.notes.note import Genre, Note
from sidecar.record import Record
from sidecar.text import fold

_CARD_CHARS = 400
_STANDARD_NAMES = ("readme", "index")
_LEADING_NUMBER = re.compile(r"(?:^|/)0*(\d{1,9})(?=[-_ /]|$)(?!-\d\d-\d\d)")


class Document(Record, array_like=True, gc=False):
    """One section. The first section of a note also carries its cues and genre."""

    path: str
    number: int
    title: str
    heading: str
    text: str
    terms: str
    """Of the text and its title, joined by spaces."""
    label_terms: str
    """Of the note's file name, tags and aliases."""
    key: int
    """Stands for `titled_text`, under which the section's vector is cached."""
    cues: tuple[str, ...] = ()
    genre: Genre | None = None
    trigger_terms: str = ""
    """Search finds the note by them. For the gate, a trigger phrase counts whole or not at all."""

    @property
    def titled_text(self) -> str:
        return _titled(self.title, self.text)

    @property
    def card(self) -> str:
        """Of a first section: what the whole note is about, going by its name, title and opening."""
        name = re.sub(r"[-_/]+", " ", "/".join(refs.name_of(self.path).split("/")[-2:]))
        return f"{name}. {_titled(self.title, self.text[:_CARD_CHARS])}"


def documents_of(note: Note) -> list[Document]:
    labels, triggers = " ".join(terms(note.labels)), " ".join(terms(" ".join(note.facts.triggers)))
    found = []
    for number, section in enumerate(sections.split(note.prose)):
        titled = _titled(note.title, section.text)
        words, key = " ".join(terms(titled)), files.short_digest(titled)
        cues, genre = ((), None) if number else (note.cues, note.genre)
        found.append(
            Document(
                note.path, number, note.title, section.heading, section.text, words, labels, key, cues, genre, triggers
            )
        )
    return found


def handles(path: str) -> list[str]:
    """What a prompt may call a note: its file's name, and `#11` for `011-login.md` or `011/spec.md`.

    README is no handle, since it points at no note in particular. Nor is the year of a date.
    """
    parts = refs.name_of(path).split("/")[-2:]
    numbers = [f"#{number}" for number in _LEADING_NUMBER.findall("/".join(parts))]
    name = fold(parts[-1])
    return numbers if name in _STANDARD_NAMES else [name, *numbers]


def _titled(title: str, text: str) -> str:
    """A later section says which note it belongs to."""
    return text if title in text[: len(title) + 200] else f"{title}\n\n{text}"
