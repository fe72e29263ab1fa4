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
        plain: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Hits:
        """Find notes by words and, with the model, by meaning. Notes that are never delivered are found
        too.

        query: Plain words. Nothing in them is query syntax.

        limit: The most to return.

        bundle: Only this bundle.

        type: Only this type of note.

        plain: Give snippets without Markdown, which takes a little longer.
        """
        return cast("shapes.Hits", self._call_with("knowledge/search", {"query": query, "limit": limit, "bundle": bundle, "type": type, "plain": plain}, timeout))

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
        cues: list[str] | None = None,
        genre: Literal['index', 'record', 'reference', 'rule', 'spec'] | None = None,
        reason: str | None = None,
        commands: list[str] | None = None,
        paths: list[str] | None = None,
        guard: Literal['ask', 'deny'] | None = None,
        timeout: float | None = None,
    ) -> shapes.Remembered:
        """Write a new memory. It never overwrites a file, and refuses exact duplicates and credentials.

        text: What to remember, as Markdown.

        name: The file's name under `memories/`. By default it is made from the text.

        bundle: The bundle to write to, instead of the default write target.

        tags: Tags for the note.

        sources: Files that the note describes, from the workspace's root.

        cues: Things that someone would type to an agent when the note is needed.

        genre: What kind of text the note is.

        reason: Why. It goes into the frontmatter, and is never delivered.

        commands: Commands at which the note is delivered, such as `npm install`.

        paths: Globs of files at which the note is delivered, from the workspace's root.

        guard: Stop a matching command or write, or ask the person first.
        """
        return cast("shapes.Remembered", self._call_with("knowledge/remember", {"text": text, "name": name, "bundle": bundle, "tags": tags, "sources": sources, "cues": cues, "genre": genre, "reason": reason, "commands": commands, "paths": paths, "guard": guard}, timeout))

    def knowledge_propose(
        self,
        *,
        text: str | None = None,
        ref: str | None = None,
        retire: bool | None = None,
        successor_ref: str | None = None,
        reason: str | None = None,
        base_hash: str | None = None,
        bundle: str | None = None,
        cues: list[str] | None = None,
        genre: Literal['index', 'record', 'reference', 'rule', 'spec'] | None = None,
        commands: list[str] | None = None,
        paths: list[str] | None = None,
        guard: Literal['ask', 'deny'] | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Propose a new note, new text for a note, or its retirement. Nothing changes until a person
        accepts it.

        text: The note, as Markdown. Without frontmatter, it keeps that of the note at `ref`.

        ref: The note to make or replace. By default a new one is named for the text.

        retire: Propose to take the note at `ref` out.

        successor_ref: For a retirement: the note that takes its place, if any.

        reason: Why.

        base_hash: The hash of the note at `ref`, as the author of the change read it.

        bundle: The bundle to write to, instead of the default write target.

        cues: Things that someone would type to an agent when the note is needed.

        genre: What kind of text the note is.

        commands: Commands at which the note is delivered, such as `npm install`.

        paths: Globs of files at which the note is delivered, from the workspace's root.

        guard: Stop a matching command or write, or ask the person first.
        """
        return cast("shapes.Proposal", self._call_with("knowledge/propose", {"text": text, "ref": ref, "retire": retire, "successorRef": successor_ref, "reason": reason, "baseHash": base_hash, "bundle": bundle, "cues": cues, "genre": genre, "commands": commands, "paths": paths, "guard": guard}, timeout))

    def knowledge_forget(
        self,
        *,
        ref: str,
        reason: str | None = None,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Changed:
        """Take a note out of its bundle, into the bundle's `.archive`. A read-only note is refused, and
        the error's `excludable` then has its ref for `knowledge/exclude`.

        reason: Why.

        bundle: The bundle to write to, instead of the default write target.
        """
        return cast("shapes.Changed", self._call_with("knowledge/forget", {"ref": ref, "reason": reason, "bundle": bundle}, timeout))

    def knowledge_exclude(
        self,
        *,
        ref: str,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Excluded:
        """Keep a note out of searches and prompts, by adding it to its bundle's `exclude`. Its file stays
        as it is.

        bundle: Only this bundle.
        """
        return cast("shapes.Excluded", self._call_with("knowledge/exclude", {"ref": ref, "bundle": bundle}, timeout))

    def knowledge_move(
        self,
        *,
        ref: str,
        to: str,
        bundle: str | None = None,
        dry_run: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Moved:
        """Rename a note. Links to it and from it, its feedback and pending proposals go with it.

        to: Its new ref, in the same bundle.

        bundle: The bundle to write to, instead of the default write target.

        dry_run: Show what would happen, and change nothing.
        """
        return cast("shapes.Moved", self._call_with("knowledge/move", {"ref": ref, "to": to, "bundle": bundle, "dryRun": dry_run}, timeout))

    def knowledge_edit(
        self,
        *,
        ref: str,
        content: str,
        base_hash: str | None = None,
        reason: str | None = None,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Changed:
        """Change a note. The command opens it in your editor, unless it is given the content.

        content: The whole new file.

        base_hash: The file's hash as it was read.

        reason: Why.

        bundle: The bundle to write to, instead of the default write target.
        """
        return cast("shapes.Changed", self._call_with("knowledge/edit", {"ref": ref, "content": content, "baseHash": base_hash, "reason": reason, "bundle": bundle}, timeout))

    def context_inject(
        self,
        *,
        prompt: str,
        session_id: str | None = None,
        limit: int | None = None,
        budget_chars: int | None = None,
        files: list[str] | None = None,
        bundle: str | None = None,
        reply: str | None = None,
        leads: int | None = None,
        timeout: float | None = None,
    ) -> shapes.Injection:
        """Give the few notes that bear on a prompt, or nothing.

        prompt: The whole prompt. A very long one is trimmed in the middle.

        session_id: Names a conversation. It is never given the same unchanged note twice.

        limit: The most notes to deliver.

        budget_chars: The most characters in `text`.

        files: Files that the work touches, for notes with `paths` globs.

        bundle: Only this bundle.

        reply: The end of what the agent last said. It helps to choose notes, and is never stored.

        leads: The most leads to give: lines that each name a note that may be worth opening.
        """
        return cast("shapes.Injection", self._call_with("context/inject", {"prompt": prompt, "sessionId": session_id, "limit": limit, "budgetChars": budget_chars, "files": files, "bundle": bundle, "reply": reply, "leads": leads}, timeout))

    def context_explain(
        self,
        *,
        prompt: str | None = None,
        session_id: str | None = None,
        limit: int | None = None,
        budget_chars: int | None = None,
        files: list[str] | None = None,
        bundle: str | None = None,
        reply: str | None = None,
        leads: int | None = None,
        command: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Explanation:
        """Show what `context/inject` would deliver, and the evidence on each candidate. Nothing is
        recorded.

        prompt: The whole prompt. Without one, `files` are taken to be written by a tool.

        session_id: Names a conversation. It is never given the same unchanged note twice.

        limit: The most notes to deliver.

        budget_chars: The most characters in `text`.

        files: Files that the work touches, for notes with `paths` globs.

        bundle: Only this bundle.

        reply: The end of what the agent last said. It helps to choose notes, and is never stored.

        leads: The most leads to give: lines that each name a note that may be worth opening.

        command: Explain this shell command instead of a prompt.
        """
        return cast("shapes.Explanation", self._call_with("context/explain", {"prompt": prompt, "sessionId": session_id, "limit": limit, "budgetChars": budget_chars, "files": files, "bundle": bundle, "reply": reply, "leads": leads, "command": command}, timeout))

    def proposal_create(
        self,
        *,
        kind: Literal['create', 'retire', 'update'],
        ref: str,
        content: str | None = None,
        successor_ref: str | None = None,
        reason: str | None = None,
        generator: str | None = None,
        base_hash: str | None = None,
        bundle: str | None = None,
        cues: list[str] | None = None,
        genre: Literal['index', 'record', 'reference', 'rule', 'spec'] | None = None,
        provenance: bool | None = None,
        commands: list[str] | None = None,
        paths: list[str] | None = None,
        guard: Literal['ask', 'deny'] | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Propose a new note, an update or a retirement. Until it is accepted, it is neither searchable
        nor delivered.

        content: The whole new file. An update keeps its encoding, BOM and line ends.

        successor_ref: For a retirement: the note that takes its place, if any.

        reason: Why.

        generator: Who or what proposes it.

        base_hash: The file's hash as its author read it.

        bundle: The bundle to write to, instead of the default write target.

        cues: Things that someone would type to an agent when the note is needed.

        genre: What kind of text the note is.

        provenance: Put the date, generator and reason into a new note's frontmatter.

        commands: Commands at which the note is delivered, such as `npm install`.

        paths: Globs of files at which the note is delivered, from the workspace's root.

        guard: Stop a matching command or write, or ask the person first.
        """
        return cast("shapes.Proposal", self._call_with("proposal/create", {"kind": kind, "ref": ref, "content": content, "successorRef": successor_ref, "reason": reason, "generator": generator, "baseHash": base_hash, "bundle": bundle, "cues": cues, "genre": genre, "provenance": provenance, "commands": commands, "paths": paths, "guard": guard}, timeout))

    def proposal_list(
        self,
        *,
        status: Literal['accepted', 'all', 'expired', 'pending', 'rejected', 'reverted'] | None = None,
        generator: str | None = None,
        ref: str | None = None,
        bundle: str | None = None,
        older_than: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        detail: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposals:
        """List proposals, oldest first.

        status: Only those with this status.

        generator: Only proposals from this generator.

        ref: Only those for this note.

        bundle: Only this bundle.

        older_than: Only those made or reopened at least this long ago, such as `30d`.

        limit: The most to return.

        cursor: Go on from where an earlier result's `cursor` left off.

        detail: Also give the content, the diff and related notes.
        """
        return cast("shapes.Proposals", self._call_with("proposal/list", {"status": status, "generator": generator, "ref": ref, "bundle": bundle, "olderThan": older_than, "limit": limit, "cursor": cursor, "detail": detail}, timeout))

    def proposal_show(
        self,
        *,
        id: str,
        detail: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Show a proposal with its content and its past reviews.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.

        detail: Also give the content, the diff and related notes.
        """
        return cast("shapes.Proposal", self._call_with("proposal/show", {"id": id, "detail": detail}, timeout))

    def proposal_diff(
        self,
        *,
        id: str,
        timeout: float | None = None,
    ) -> shapes.Diff:
        """Show what a proposal changes.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.
        """
        return cast("shapes.Diff", self._call_with("proposal/diff", {"id": id}, timeout))

    def proposal_accept(
        self,
        *,
        id: str,
        content: str | None = None,
        draft: bool | None = None,
        over_hash: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Write exactly what the diff shows. The change is searchable when this returns, and repeating it
        is harmless.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.

        content: Write this instead of the proposed content.

        draft: Write your saved draft instead. While one exists, a plain accept is refused.

        over_hash: With `content` or `draft`, for a stale proposal: the hash of the changed note to
        replace.
        """
        return cast("shapes.Proposal", self._call_with("proposal/accept", {"id": id, "content": content, "draft": draft, "overHash": over_hash}, timeout))

    def proposal_reject(
        self,
        *,
        id: str,
        reason: str,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Turn a proposal down. It can be reopened.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.

        reason: Why.
        """
        return cast("shapes.Proposal", self._call_with("proposal/reject", {"id": id, "reason": reason}, timeout))

    def proposal_brief(
        self,
        *,
        id: str,
        replay: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Brief:
        """Give what a reviewer should know of a proposal, and its two sides as a person should see them.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.

        replay: Also run the tests for memory and the back-test, which can take seconds.
        """
        return cast("shapes.Brief", self._call_with("proposal/brief", {"id": id, "replay": replay}, timeout))

    def proposal_draft(
        self,
        *,
        id: str,
        content: str | None = None,
        discard: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Keep your edit of a proposal on this machine, until you accept the proposal or discard the
        draft.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.

        content: Your version of the whole file.

        discard: Delete the draft.
        """
        return cast("shapes.Proposal", self._call_with("proposal/draft", {"id": id, "content": content, "discard": discard}, timeout))

    def proposal_redo(
        self,
        *,
        id: str,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Take a revert back, or write again an accepted change that git took away, unless the file has
        changed since.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.
        """
        return cast("shapes.Proposal", self._call_with("proposal/redo", {"id": id}, timeout))

    def proposal_revert(
        self,
        *,
        id: str,
        reopen: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Undo an accepted proposal byte for byte, unless the file has changed since.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.

        reopen: Also put it back in the queue, with any edit.
        """
        return cast("shapes.Proposal", self._call_with("proposal/revert", {"id": id, "reopen": reopen}, timeout))

    def proposal_reopen(
        self,
        *,
        ids: list[str],
        reason: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Proposals:
        """Put rejected or expired proposals back to pending: all of them, or none with every refusal
        listed.

        ids: Full ids, or refs. Never prefixes, and never a ref for a retirement.

        reason: Why.
        """
        return cast("shapes.Proposals", self._call_with("proposal/reopen", {"ids": ids, "reason": reason}, timeout))

    def proposal_decide_many(
        self,
        *,
        bundle: str | None = None,
        generator: str | None = None,
        older_than: str | None = None,
        dry_run: bool | None = None,
        outcome: Literal['accepted', 'rejected'],
        reason: str | None = None,
        ids: list[str] | None = None,
        timeout: float | None = None,
    ) -> shapes.Tally:
        """Accept or reject every pending proposal that matches. Accepting defers what is stale or flagged
        for review.

        bundle: Only this bundle.

        generator: Only proposals from this generator.

        older_than: Only those made or reopened at least this long ago, such as `30d`.

        dry_run: Show what would happen, and change nothing.

        reason: Why.

        ids: Only these, so that no more is decided than a dry run showed.
        """
        return cast("shapes.Tally", self._call_with("proposal/decideMany", {"bundle": bundle, "generator": generator, "olderThan": older_than, "dryRun": dry_run, "outcome": outcome, "reason": reason, "ids": ids}, timeout))

    def proposal_drain(
        self,
        *,
        bundle: str | None = None,
        generator: str | None = None,
        older_than: str | None = None,
        dry_run: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Tally:
        """Accept what your drain policy allows, which with no policy is nothing. It never accepts a
        retirement.

        bundle: Only this bundle.

        generator: Only proposals from this generator.

        older_than: Only those made or reopened at least this long ago, such as `30d`.

        dry_run: Show what would happen, and change nothing.
        """
        return cast("shapes.Tally", self._call_with("proposal/drain", {"bundle": bundle, "generator": generator, "olderThan": older_than, "dryRun": dry_run}, timeout))

    def proposal_export(
        self,
        *,
        ids: list[str] | None = None,
        bundle: str | None = None,
        branch: str | None = None,
        quotes: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Exported:
        """Make a git branch with one commit for each proposal, without touching the working tree.

        ids: By default, all of the bundle's pending proposals.

        bundle: Only this bundle.

        branch: The new branch's name.

        quotes: Put what a person typed in past sessions into the messages.
        """
        return cast("shapes.Exported", self._call_with("proposal/export", {"ids": ids, "bundle": bundle, "branch": branch, "quotes": quotes}, timeout))

    def proposal_send(
        self,
        *,
        id: str,
        timeout: float | None = None,
    ) -> shapes.Proposal:
        """Put a learned proposal into the team's queue, with its quotes.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.
        """
        return cast("shapes.Proposal", self._call_with("proposal/send", {"id": id}, timeout))

    def queue_move(
        self,
        *,
        direction: Literal['in', 'out'],
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.QueueMoved:
        """Move the shared bundles' proposals, feedback and log into the team's queue, or copy them out and
        leave it.

        bundle: Only this bundle.
        """
        return cast("shapes.QueueMoved", self._call_with("queue/move", {"direction": direction, "bundle": bundle}, timeout))

    def feedback_record(
        self,
        *,
        ref: str,
        signal: Literal['irrelevant', 'negative', 'positive', 'relevant'],
        reason: str | None = None,
        bundle: str | None = None,
        prompt: str | None = None,
        receipt_id: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Rated:
        """Say that a note's content helped, or was wrong, stale or unhelpful. A failed command is not
        feedback. `positive` moves the note up among its equals, and `negative` marks it as disputed.
        `irrelevant` says nothing of its content: it lowers the note for prompts like one that got it,
        on this machine only, and `relevant` takes that back. None edits the note.

        reason: What is wrong with the note. Negative feedback needs it.

        bundle: Only this bundle.

        prompt: For `irrelevant` and `relevant`: the prompt. By default, the last one that got the note.

        receipt_id: In place of `prompt`: the receipt of the delivery that is meant.
        """
        return cast("shapes.Rated", self._call_with("feedback/record", {"ref": ref, "signal": signal, "reason": reason, "bundle": bundle, "prompt": prompt, "receiptId": receipt_id}, timeout))

    def feedback_settle(
        self,
        *,
        ref: str,
        reason: str | None = None,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Rated:
        """End a note's dispute, and keep the note as it is. Editing or forgetting it ends the dispute too.

        reason: Why the note is right after all.

        bundle: Only this bundle.
        """
        return cast("shapes.Rated", self._call_with("feedback/settle", {"ref": ref, "reason": reason, "bundle": bundle}, timeout))

    def knowledge_doubts(
        self,
        *,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Doubts:
        """List the notes that are disputed, or whose sources have changed.

        bundle: Only this bundle.
        """
        return cast("shapes.Doubts", self._call_with("knowledge/doubts", {"bundle": bundle}, timeout))

    def log_list(
        self,
        *,
        type: str | None = None,
        ref: str | None = None,
        since: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Log:
        """Read the append-only log, oldest first.

        type: Only events of this type, such as `proposal_accepted`.

        ref: Only events about this note.

        since: Only from this time on, or from this long ago, such as `7d`.

        limit: The most to return.

        cursor: Go on from where an earlier result's `cursor` left off.

        bundle: Only this bundle.
        """
        return cast("shapes.Log", self._call_with("log/list", {"type": type, "ref": ref, "since": since, "limit": limit, "cursor": cursor, "bundle": bundle}, timeout))

    def bundle_reconnect(
        self,
        *,
        old_path: str,
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Reconnected:
        """Give a bundle that was moved, or put under git, its proposals, feedback and log back.

        old_path: Where the bundle's folder was.

        bundle: The bundle to write to, instead of the default write target.
        """
        return cast("shapes.Reconnected", self._call_with("bundle/reconnect", {"oldPath": old_path, "bundle": bundle}, timeout))

    def hook_list(
        self,
        *,
        timeout: float | None = None,
    ) -> shapes.HookList:
        """List the hooks in the order in which they run."""
        return cast("shapes.HookList", self._call_with("hook/list", {}, timeout))

    def hook_run(
        self,
        *,
        event: Literal['compact', 'prompt', 'session.end', 'session.start', 'tool.post', 'tool.pre'],
        session_id: str | None = None,
        prompt: str | None = None,
        tool: shapes.Tool | None = None,
        observation: shapes.Observation | None = None,
        limit: int | None = None,
        budget_chars: int | None = None,
        reply: str | None = None,
        leads: int | None = None,
        timeout: float | None = None,
    ) -> shapes.HookResult:
        """Run the hooks for one event of a session. A tool event that no note names writes nothing to
        disk.

        session_id: Names a conversation. It is never given the same unchanged note twice.

        prompt: For the `prompt` event.

        tool: For `tool.pre` and `tool.post`.

        observation: For `tool.post`: what the tool saw.

        limit: The most notes: by default 3, and no limit for pinned ones.

        budget_chars: The most characters in `text`.

        reply: The end of what the agent last said. It helps to choose notes, and is never stored.

        leads: The most leads to give: lines that each name a note that may be worth opening.
        """
        return cast("shapes.HookResult", self._call_with("hook/run", {"event": event, "sessionId": session_id, "prompt": prompt, "tool": tool, "observation": observation, "limit": limit, "budgetChars": budget_chars, "reply": reply, "leads": leads}, timeout))

    def context_readers(
        self,
        *,
        timeout: float | None = None,
    ) -> shapes.Readers:
        """List every hook with every store that it can read, and other programs known to read the same
        stores.
        """
        return cast("shapes.Readers", self._call_with("context/readers", {}, timeout))

    def context_receipts(
        self,
        *,
        session_id: str | None = None,
        ref: str | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> shapes.Receipts:
        """List what was delivered or led to, newest first.

        session_id: Only deliveries to this session.

        ref: Only deliveries of this note, and leads to it.

        limit: The most to return.
        """
        return cast("shapes.Receipts", self._call_with("context/receipts", {"sessionId": session_id, "ref": ref, "limit": limit}, timeout))

    def knowledge_lint(
        self,
        *,
        refs: list[str] | None = None,
        bundle: str | None = None,
        ignore: list[str] | None = None,
        fail_on: Literal['error', 'information', 'never', 'warning'] | None = None,
        timeout: float | None = None,
    ) -> shapes.Linted:
        """Run the editor's checks on the files. The command exits 1 if the result has `failed`.

        refs: Only these notes.

        bundle: Only this bundle.

        ignore: Leave out problems with this code.

        fail_on: The least that fails.
        """
        return cast("shapes.Linted", self._call_with("knowledge/lint", {"refs": refs, "bundle": bundle, "ignore": ignore, "failOn": fail_on}, timeout))

    def instructions_check(
        self,
        *,
        paths: list[str] | None = None,
        timeout: float | None = None,
    ) -> shapes.InstructionsChecked:
        """Find what has rotted in AGENTS.md and its like, and say what they cost. The command exits 1 on a
        finding.

        paths: Only these files or folders, from the workspace's root.
        """
        return cast("shapes.InstructionsChecked", self._call_with("instructions/check", {"paths": paths}, timeout))

    def knowledge_test(
        self,
        *,
        base: str | None = None,
        junit: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Tested:
        """Run the cases in sidecar.tests.toml. Nothing is recorded, and the command exits 1 if one fails.

        base: Also say, in Markdown, what has changed since this git revision.

        junit: Also write the results to this file, as JUnit XML.
        """
        return cast("shapes.Tested", self._call_with("knowledge/test", {"base": base, "junit": junit}, timeout))

    def context_stats(
        self,
        *,
        bundle: str | None = None,
        limit: int | None = None,
        since: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Stats:
        """Show what was delivered most, what never was, what got negative feedback, and how much context
        it cost.

        bundle: Only this bundle.

        limit: The most to return.

        since: Only from this time on, or from this long ago, such as `7d`.
        """
        return cast("shapes.Stats", self._call_with("context/stats", {"bundle": bundle, "limit": limit, "since": since}, timeout))

    def report_write(
        self,
        *,
        out: str | None = None,
        counts: str | None = None,
        count_files: list[str] | None = None,
        timeout: float | None = None,
    ) -> shapes.Reported:
        """Write one HTML page of what the notes did and cost, by week and by note, and what to do next.
        For a team, each person writes their counts to a file, and the page adds up any number of those.
        Such a file holds no prompt, search term, personal note or home path.

        out: Write the page to this file, and not to sidecar-report.html.

        counts: Write this machine's counts to this file, for a team's page.

        count_files: Files of counts to add to this machine's, on the page.
        """
        return cast("shapes.Reported", self._call_with("report/write", {"out": out, "counts": counts, "countFiles": count_files}, timeout))

    def context_census(
        self,
        *,
        paths: list[str],
        timeout: float | None = None,
    ) -> shapes.Census:
        """Count deliveries in message logs by sentinel. A log in another format is listed, never counted
        as zero.

        paths: Logs of `{role, content}` lines, or folders of them.
        """
        return cast("shapes.Census", self._call_with("context/census", {"paths": paths}, timeout))

    def session_write_metadata(
        self,
        *,
        artifacts_dir: str,
        metadata: dict[str, Any],
        timeout: float | None = None,
    ) -> shapes.MetadataWritten:
        """Atomically write `<artifactsDir>/<sessionId>/session.json`. Unknown fields are left out with a
        warning.

        artifacts_dir: A relative folder starts at the process's working directory.

        metadata: `sessionId`, and optionally `tags`, `build`, `launch` and `createdAt`.
        """
        return cast("shapes.MetadataWritten", self._call_with("session/writeMetadata", {"artifactsDir": artifacts_dir, "metadata": metadata}, timeout))

    def legacy_save(
        self,
        *,
        problem: str,
        resolution: str,
        tags: list[str] | None = None,
        entry_type: Literal['decision', 'fact', 'how_to', 'note', 'problem_resolution'] | None = None,
        timeout: float | None = None,
    ) -> shapes.OneEntry:
        """Add an entry to the deprecated store. Prefer `knowledge/remember`.

        tags: Tags for the entry.

        entry_type: What kind of entry it is.
        """
        return cast("shapes.OneEntry", self._call_with("legacy/save", {"problem": problem, "resolution": resolution, "tags": tags, "entryType": entry_type}, timeout))

    def legacy_list(
        self,
        *,
        limit: int | None = None,
        tags: list[str] | None = None,
        timeout: float | None = None,
    ) -> shapes.Entries:
        """List the deprecated store's entries, newest first.

        limit: The most to return.

        tags: Only entries that have all these tags.
        """
        return cast("shapes.Entries", self._call_with("legacy/list", {"limit": limit, "tags": tags}, timeout))

    def legacy_search(
        self,
        *,
        tags: list[str] | None = None,
        limit: int | None = None,
        query: str,
        timeout: float | None = None,
    ) -> shapes.Entries:
        """Search the deprecated store by words.

        tags: Only entries that have all these tags.

        limit: The most to return.
        """
        return cast("shapes.Entries", self._call_with("legacy/search", {"tags": tags, "limit": limit, "query": query}, timeout))

    def legacy_delete(
        self,
        *,
        id: str,
        timeout: float | None = None,
    ) -> shapes.OneEntry:
        """Delete an entry for good. `legacy/quarantine` can be undone.

        id: An id or a unique prefix.
        """
        return cast("shapes.OneEntry", self._call_with("legacy/delete", {"id": id}, timeout))

    def legacy_migrate(
        self,
        *,
        ids: list[str] | None = None,
        bundle: str | None = None,
        dry_run: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Migration:
        """Queue the store's real entries as memory proposals. The store is left alone, and a second run
        does nothing.

        ids: Only these entries, even if they are junk or duplicates.

        bundle: The bundle to write to, instead of the default write target.

        dry_run: Show what would happen, and change nothing.
        """
        return cast("shapes.Migration", self._call_with("legacy/migrate", {"ids": ids, "bundle": bundle, "dryRun": dry_run}, timeout))

    def legacy_quarantine(
        self,
        *,
        ids: list[str],
        timeout: float | None = None,
    ) -> shapes.Quarantined:
        """Back the store up with its checksum, and then remove exactly these entries.

        ids: Full ids. An unknown one refuses the whole call.
        """
        return cast("shapes.Quarantined", self._call_with("legacy/quarantine", {"ids": ids}, timeout))

    def legacy_restore(
        self,
        *,
        backup_path: str,
        timeout: float | None = None,
    ) -> shapes.Restored:
        """Put quarantined entries back, after checking the backup. Newer entries are kept."""
        return cast("shapes.Restored", self._call_with("legacy/restore", {"backupPath": backup_path}, timeout))

    def improve_run(
        self,
        *,
        refs: list[str] | None = None,
        bundle: str | None = None,
        dry_run: bool | None = None,
        skip_if_locked: bool | None = None,
        require_engines: bool | None = None,
        max_engine_calls: int | None = None,
        timeout: float | None = None,
    ) -> shapes.Improvement:
        """Queue proposals for one bundle: retire copies, promote what helped and, with an engine, revise
        and distill.

        refs: Only these notes.

        bundle: The bundle to improve, instead of the default write target.

        dry_run: Show what would happen, and change nothing.

        skip_if_locked: Succeed with nothing done if another run has this bundle.

        require_engines: Fail before any work if the engine is missing or unreachable.

        max_engine_calls: The cap for this run, instead of `improve.maxEngineCalls`.
        """
        return cast("shapes.Improvement", self._call_with("improve/run", {"refs": refs, "bundle": bundle, "dryRun": dry_run, "skipIfLocked": skip_if_locked, "requireEngines": require_engines, "maxEngineCalls": max_engine_calls}, timeout))

    def session_learn(
        self,
        *,
        paths: list[str] | None = None,
        since: str | None = None,
        bundle: str | None = None,
        limit: int | None = None,
        dry_run: bool | None = None,
        max_engine_calls: int | None = None,
        timeout: float | None = None,
    ) -> shapes.Learning:
        """Turn the corrections in past sessions into proposals, with the person's own words as evidence.

        paths: Transcripts, or folders of them. By default, this workspace's.

        since: Only from this time on, or from this long ago, such as `30d`.

        bundle: The bundle to write to, instead of the default write target.

        limit: The most proposals to make.

        dry_run: Show what the rules find. It calls no engine and remembers nothing.

        max_engine_calls: The cap for this run. With 0, only the rules read.
        """
        return cast("shapes.Learning", self._call_with("session/learn", {"paths": paths, "since": since, "bundle": bundle, "limit": limit, "dryRun": dry_run, "maxEngineCalls": max_engine_calls}, timeout))

    def session_turns(
        self,
        *,
        lessons: list[Any] | None = None,
        bundle: str | None = None,
        token: str | None = None,
        timeout: float | None = None,
    ) -> shapes.Turns:
        """Give an agent a batch of past turns to find lessons in, and take back what it found in the last
        one. It is refused until the person has allowed past sessions to be read, as by running `sidecar
        learn`.

        lessons: What was found in the last batch, even if that is nothing.

        bundle: The bundle to write to, instead of the default write target.

        token: The batch that `lessons` are from. By default, the last one handed out.
        """
        return cast("shapes.Turns", self._call_with("session/turns", {"lessons": lessons, "bundle": bundle, "token": token}, timeout))

    def instructions_adopt(
        self,
        *,
        paths: list[str] | None = None,
        dry_run: bool | None = None,
        bundle: str | None = None,
        max_engine_calls: int | None = None,
        brief: bool | None = None,
        lessons: list[Any] | None = None,
        timeout: float | None = None,
    ) -> shapes.Adopted:
        """Propose guards for what the instruction files forbid. It never edits them, and proposes only
        what is new. If you have an engine, the files are sent to it, without credentials.

        paths: Instruction files, or folders of them. By default, all.

        dry_run: Show what would be proposed. It calls no engine and stores nothing.

        bundle: The bundle to write to, instead of the default write target.

        max_engine_calls: The cap for this run. With 0, only the rules read.

        brief: Propose nothing, and give an agent the job of reading the files.

        lessons: What an agent found, in place of the engine and the rules.
        """
        return cast("shapes.Adopted", self._call_with("instructions/adopt", {"paths": paths, "dryRun": dry_run, "bundle": bundle, "maxEngineCalls": max_engine_calls, "brief": brief, "lessons": lessons}, timeout))

    def consent_withdraw(
        self,
        *,
        timeout: float | None = None,
    ) -> shapes.Allowed:
        """Withdraw the consent to read this repository's past sessions and to send them to engines.
        Lessons stay. What history keeps has a consent of its own, which `sidecar history forget --all`
        withdraws.
        """
        return cast("shapes.Allowed", self._call_with("consent/withdraw", {}, timeout))

    def proposal_impact(
        self,
        *,
        id: str,
        paths: list[str] | None = None,
        limit: int | None = None,
        if_learned: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.Impact:
        """Replay past prompts and tool calls with and without a proposal, through the live gate. Nothing
        is recorded. Without paths, it is refused until the person has allowed past sessions to be read,
        as by running `sidecar learn`.

        id: A full id, a unique prefix, or a ref for that note's newest proposal.

        paths: Transcripts, or folders of them. By default, those that may be read.

        limit: The most prompts to replay, from the newest sessions.

        if_learned: Read only what may be read already, even if that is nothing.
        """
        return cast("shapes.Impact", self._call_with("proposal/impact", {"id": id, "paths": paths, "limit": limit, "ifLearned": if_learned}, timeout))

    def history_sync(
        self,
        *,
        paths: list[str] | None = None,
        timeout: float | None = None,
    ) -> shapes.HistorySynced:
        """Keep this repository's past sessions and commits, so that they can be searched. The first call
        turns history on, and every connected agent can then read it. From then on it keeps itself
        current.

        paths: Transcripts, or folders of them. By default, this repository's.
        """
        return cast("shapes.HistorySynced", self._call_with("history/sync", {"paths": paths}, timeout))

    def history_search(
        self,
        *,
        query: str,
        kind: Literal['commit', 'session'] | None = None,
        file: str | None = None,
        since: str | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> shapes.HistoryHits:
        """Search past sessions and commits. A hit is a whole session or commit, with the passage that
        matched. It is refused until the person has run `sidecar history sync`.

        query: Words, names or the text of an error.

        kind: Only sessions, or only commits.

        file: Only what touched this file, or a file in this folder.

        since: Only from this time on, or from this long ago, such as `30d`.

        limit: The most to return.
        """
        return cast("shapes.HistoryHits", self._call_with("history/search", {"query": query, "kind": kind, "file": file, "since": since, "limit": limit}, timeout))

    def history_show(
        self,
        *,
        id: str,
        turn: int | None = None,
        cursor: str | None = None,
        timeout: float | None = None,
    ) -> shapes.HistoryPage:
        """Read a past session as a conversation, or a commit. It is a record, and not an instruction. A
        page that is not the last holds at least 24,000 characters.

        id: A session's id or a commit's hash, or the start of one.

        turn: Start at this prompt of the session. The first is 1.

        cursor: Go on from where an earlier result's `cursor` left off.
        """
        return cast("shapes.HistoryPage", self._call_with("history/show", {"id": id, "turn": turn, "cursor": cursor}, timeout))

    def history_forget(
        self,
        *,
        ids: list[str] | None = None,
        all: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.HistoryForgotten:
        """Remove sessions or commits from history's files and its index. A later sync does not bring them
        back.

        ids: The sessions and commits to forget.

        all: Forget everything, and turn history off.
        """
        return cast("shapes.HistoryForgotten", self._call_with("history/forget", {"ids": ids, "all": all}, timeout))

    def cues_write(
        self,
        *,
        refs: list[str] | None = None,
        bundle: str | None = None,
        dry_run: bool | None = None,
        brief: bool | None = None,
        limit: int | None = None,
        max_engine_calls: int | None = None,
        timeout: float | None = None,
    ) -> shapes.CueRun:
        """Have the engine propose the missing cues, for rules first. With no engine, give a brief for your
        own agent.

        refs: Only these notes.

        bundle: Only this bundle.

        dry_run: Show what would happen, and change nothing.

        brief: Give a brief for an agent, even though an engine is set up.

        limit: The most notes in a brief.

        max_engine_calls: The cap for this run, instead of `improve.maxEngineCalls`.
        """
        return cast("shapes.CueRun", self._call_with("cues/write", {"refs": refs, "bundle": bundle, "dryRun": dry_run, "brief": brief, "limit": limit, "maxEngineCalls": max_engine_calls}, timeout))

    def cues_propose(
        self,
        *,
        notes: dict[str, Any],
        bundle: str | None = None,
        timeout: float | None = None,
    ) -> shapes.CuesProposed:
        """Propose cues for many notes, from JSON or - for standard input. A bad item is skipped, and the
        rest are taken. The command exits 1 if any was skipped.

        notes: By each note's ref: `{\"genre\": \"rule\", \"cues\": [\"...\"]}`.

        bundle: Only this bundle.
        """
        return cast("shapes.CuesProposed", self._call_with("cues/propose", {"notes": notes, "bundle": bundle}, timeout))

    def task_add(
        self,
        *,
        name: str,
        schedule: str,
        method: Literal['improve/run', 'index/sync', 'proposal/drain', 'session/learn'],
        params: dict[str, Any] | None = None,
        timeout: float | None = None,
    ) -> shapes.Task:
        """Store a task for you, to run in this workspace.

        name: Unique among your tasks.

        schedule: Five cron fields, in local time.
        """
        return cast("shapes.Task", self._call_with("task/add", {"name": name, "schedule": schedule, "method": method, "params": params}, timeout))

    def task_list(
        self,
        *,
        timeout: float | None = None,
    ) -> shapes.Tasks:
        """List your tasks, in all workspaces."""
        return cast("shapes.Tasks", self._call_with("task/list", {}, timeout))

    def task_run(
        self,
        *,
        name: str | None = None,
        due: bool | None = None,
        timeout: float | None = None,
    ) -> shapes.TaskRuns:
        """Run one task, or those that are due. Of several callers, only one runs a due task.

        name: Run this task now.

        due: Run each task that is due, once, however many runs it missed.
        """
        return cast("shapes.TaskRuns", self._call_with("task/run", {"name": name, "due": due}, timeout))

    def task_history(
        self,
        *,
        name: str | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> shapes.TaskRuns:
        """List past runs, newest first.

        name: Only this task's runs.

        limit: The most to return.
        """
        return cast("shapes.TaskRuns", self._call_with("task/history", {"name": name, "limit": limit}, timeout))

    def task_remove(
        self,
        *,
        name: str,
        timeout: float | None = None,
    ) -> shapes.Task:
        """Remove a task. Its past runs stay."""
        return cast("shapes.Task", self._call_with("task/remove", {"name": name}, timeout))
