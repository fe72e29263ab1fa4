"""Which notes and sections may be delivered at all, whatever the prompt."""

from collections.abc import Collection

from sidecar.clock import Clock
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.notes.markdown import split_sections
from sidecar.notes.note import Facts, Note
from sidecar.notes.reasons import Reason

_SECTION_LEFT_OUT = "(A section is left out here, since it holds a credential.)"


class Eligibility:
    """The rules that bar a note, whatever the prompt. Search shows their verdict, and delivery obeys it."""

    def __init__(self, allowed_secrets: Collection[str], clock: Clock) -> None:
        self._allowed_secrets = allowed_secrets
        self._clock = clock

    def note_reason(self, snapshot: Snapshot, path: str, facts: Facts | None = None) -> Reason | None:
        """Return a reason that lies in the note itself, such as a credential anywhere in it.

        `facts` stand in for those of the index.
        """
        facts = facts or snapshot.facts.get(path)
        if facts and self.credentials(facts):
            return Reason.SECRET
        return self.whole_note_reason(snapshot, path, facts)

    def whole_note_reason(self, snapshot: Snapshot, path: str, facts: Facts | None = None) -> Reason | None:
        """Return a reason that lies in the note itself and holds for every section of it."""
        facts = facts or snapshot.facts.get(path)
        if facts:
            if facts.secrets and self._is_wholly_secret(facts):
                return Reason.SECRET
            if facts.reason:
                return facts.reason
            if facts.expires is not None and facts.expires <= self._clock():
                return Reason.EXPIRED
        return Reason.SUPERSEDED if path in snapshot.superseded else None

    def delivery_reason(self, snapshot: Snapshot, path: str, facts: Facts | None = None) -> Reason | None:
        """Return why nothing of a note may be delivered. Without a reason, some sections may still be withheld."""
        if not snapshot.bundle.trusted:
            return Reason.UNTRUSTED
        if snapshot.bundle.explicit:
            return Reason.EXPLICIT_ONLY
        reason = self.whole_note_reason(snapshot, path, facts)
        return reason.at_delivery if reason else None

    def section_reason(self, snapshot: Snapshot, section: Document) -> Reason | None:
        """Return why this section of a note may not be delivered, if there is a reason."""
        if reason := self.delivery_reason(snapshot, section.path):
            return reason
        facts = snapshot.facts.get(section.path)
        return Reason.SECRET if facts and section.number in self._secret_sections(facts) else None

    def deliverable_prose(self, note: Note) -> str:
        """Return a note's prose without the sections that hold a credential."""
        if self._is_wholly_secret(note.facts):
            return ""
        withheld = self._secret_sections(note.facts)
        if not withheld:
            return note.prose
        sections = enumerate(split_sections(note.markdown))
        return "\n\n".join(_SECTION_LEFT_OUT if number in withheld else section.text for number, section in sections)

    def _secret_sections(self, facts: Facts) -> set[int]:
        """Return the numbers of the sections that hold a credential."""
        return {number for fingerprint, number in facts.secret_sections if fingerprint not in self._allowed_secrets}

    def _is_wholly_secret(self, facts: Facts) -> bool:
        """Whether a note has a credential that withholding single sections would not hide."""
        confined = {fingerprint for fingerprint, _ in facts.secret_sections}
        return any(fingerprint not in confined for _, fingerprint in self.credentials(facts))

    def credentials(self, facts: Facts) -> list[tuple[str, str]]:
        """Return the kind and fingerprint of each credential in a note that the user has not allowed."""
        return [(kind, fingerprint) for kind, fingerprint in facts.secrets if fingerprint not in self._allowed_secrets]
