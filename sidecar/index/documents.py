"""What the index holds of a note: a document for each section."""

from sidecar import files
from sidecar.index.terms import terms
from sidecar.notes import sections
from sidecar.notes.note import Note
from sidecar.record import Record


class Document(Record, array_like=True, gc=False):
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

    @property
    def titled_text(self) -> str:
        return _titled(self.title, self.text)


def documents_of(note: Note) -> list[Document]:
    labels = " ".join(terms(note.labels))
    found = []
    for number, section in enumerate(sections.split(note.prose)):
        titled = _titled(note.title, section.text)
        words, key = " ".join(terms(titled)), files.short_digest(titled)
        found.append(Document(note.path, number, note.title, section.heading, section.text, words, labels, key))
    return found


def _titled(title: str, text: str) -> str:
    """A later section says which note it belongs to."""
    return text if title in text[: len(title) + 200] else f"{title}\n\n{text}"
