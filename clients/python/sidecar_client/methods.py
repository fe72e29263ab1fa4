# Generated from docs/schema.json by clients/python/generate.py. Do not edit.
# ruff: noqa
# fmt: off
"""A typed method for each method of the server."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, cast

from sidecar_client import shapes


class Methods(ABC):
    """An optional argument that is None is left out, so that the server's default applies."""

    @abstractmethod
    def call(
        self, method: str, params: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> Any: ...

    def _call_with(self, method: str, params: dict[str, Any], timeout: float | None) -> Any:
        given = {key: value for key, value in params.items() if value is not None}
        return self.call(method, given, timeout=timeout)

    def sidecar_status(
        self,
        *,
        timeout: float | None = None,
    ) -> shapes.Status:
        """Show the bundles, whether search is semantic, and what is amiss."""
        return cast("shapes.Status", self._call_with("sidecar/status", {}, timeout))

    def index_sync(
        self,
        *,
        timeout: float | None = None,
    ) -> shapes.Synced:
        """Bring words and vectors up to date with the disk, and list the files that have problems."""
        return cast("shapes.Synced", self._call_with("index/sync", {}, timeout))

    def knowledge_search(
        self,
        *,
        query: str,
        limit: int | None = None,
        bundle: str | None = None,
        type: Literal['knowledge', 'lessons', 'memories', 'skills'] | None = None,
        timeout: float | None = None,
    ) -> shapes.Hits:
        """Find notes by words and, with the model, by meaning. Notes that are never delivered are found
        too.

        query: Plain words. Nothing in them is query syntax.

        limit: The most to return.

        bundle: Only this bundle.

        type: Only this type of note.
        """
        return cast("shapes.Hits", self._call_with("knowledge/search", {"query": query, "limit": limit, "bundle": bundle, "type": type}, timeout))

    def knowledge_list(
        self,
        *,
        bundle: str | None = None,
        type: Literal['knowledge', 'lessons', 'memories', 'skills'] | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Listing:
        """List notes by bundle and path.

        bundle: Only this bundle.

        type: Only this type of note.

        limit: The most to return.

        cursor: Go on from where an earlier result's `cursor` left off.
        """
        return cast("shapes.Listing", self._call_with("knowledge/list", {"bundle": bundle, "type": type, "limit": limit, "cursor": cursor}, timeout))

    def knowledge_show(
        self,
        *,
        ref: str,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Shown:
        """Read a note from the disk.

        ref: The note, as `[bundle//]path[#heading]`.

        bundle: Only this bundle.
        """
        return cast("shapes.Shown", self._call_with("knowledge/show", {"ref": ref, "bundle": bundle}, timeout))

    def knowledge_remember(
        self,
        *,
        text: str,
        name: str | None = None,
        bundle: str | None = None,
        tags: list[str] | None = None,
        sources: list[str] | None = None,
        timeout: float | None = None,
    ) -> shapes.Remembered:
        """Write a new memory. It never overwrites a file, and refuses exact duplicates and credentials.

        text: What to remember, as Markdown.

        name: The file's name under `memories/`. By default it is made from the text.

        bundle: The bundle to write to, instead of the default write target.

        tags: Tags for the note.

        sources: Files in the workspace that the note describes.
        """
        return cast("shapes.Remembered", self._call_with("knowledge/remember", {"text": text, "name": name, "bundle": bundle, "tags": tags, "sources": sources}, timeout))

    def context_inject(
        self,
        *,
        prompt: str,
        session_id: str | None = None,
        limit: int | None = None,
        budget_chars: int | None = None,
        files: list[str] | None = None,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Injection:
        """Give the few notes that bear on a prompt, or nothing.

        prompt: The whole prompt. A very long one is trimmed in the middle.

        session_id: Names a conversation. It is never given the same unchanged note twice.

        limit: The most notes to deliver.

        budget_chars: The most characters in `text`.

        files: Files that the work touches, for notes with `paths` globs.

        bundle: Only this bundle.
        """
        return cast("shapes.Injection", self._call_with("context/inject", {"prompt": prompt, "sessionId": session_id, "limit": limit, "budgetChars": budget_chars, "files": files, "bundle": bundle}, timeout))

    def context_explain(
        self,
        *,
        prompt: str,
        session_id: str | None = None,
        limit: int | None = None,
        budget_chars: int | None = None,
        files: list[str] | None = None,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Explanation:
        """Show what `context/inject` would deliver, and the evidence on each candidate. Nothing is
        recorded.

        prompt: The whole prompt. A very long one is trimmed in the middle.

        session_id: Names a conversation. It is never given the same unchanged note twice.

        limit: The most notes to deliver.

        budget_chars: The most characters in `text`.

        files: Files that the work touches, for notes with `paths` globs.

        bundle: Only this bundle.
        """
        return cast("shapes.Explanation", self._call_with("context/explain", {"prompt": prompt, "sessionId": session_id, "limit": limit, "budgetChars": budget_chars, "files": files, "bundle": bundle}, timeout))
