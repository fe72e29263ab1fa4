"""Every method. The server, the command line, the JSON Schema and the reference all come from here."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from sidecar.caller import NOBODY, Caller, working_for
from sidecar.errors import Refusal
from sidecar.record import Record

if TYPE_CHECKING:
    from sidecar.api.service import Service


@dataclass(frozen=True)
class Method:
    """One row of the table. Every door calls a method through its row, so all of them behave alike."""

    name: str
    implementation: str
    """A function in `sidecar.api`, as `module.name`. It is imported at first use, to keep start-up short."""
    command: str
    """Its words on the command line, then its positional parameters in capitals."""
    examples: tuple[str, ...] = ()
    slow: bool = False
    """It may run for minutes, so a server keeps it off the threads that quick calls need."""
    writes: bool = False
    """It may wait for a lock, so a server keeps it off the threads that reads need."""
    fails_open: bool = False
    """It answers even when the settings are broken, and reports that in its result."""

    @cached_property
    def handler(self) -> Callable[["Service", Any, Caller], Record]:
        module, name = self.implementation.split(".")
        function: Callable[[Service, Any, Caller], Record] = getattr(import_module(f"sidecar.api.{module}"), name)
        return function

    @property
    def words(self) -> list[str]:
        return [word for word in self.command.split() if word.islower()]

    @property
    def params(self) -> type[Record]:
        shape: type[Record] = self.handler.__annotations__["params"]
        return shape

    @property
    def result(self) -> type[Record]:
        shape: type[Record] = self.handler.__annotations__["return"]
        return shape

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.handler.__doc__ or "")

    def call(self, service: "Service", params: Record, caller: Caller = NOBODY) -> Record:
        if not self.fails_open:
            service.check_settings()
        try:
            with working_for(caller):
                return service.library.with_repair(lambda: self.handler(service, params, caller))
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise Refusal("refused", f"{where}{error.strerror or error}.") from None
        finally:
            if self.writes:
                service.state.close()  # so that state.db alone holds what was acknowledged


_ROWS = (
    Method("sidecar/status", "status.status", "status", fails_open=True),
    Method("index/sync", "status.sync", "index", slow=True),
    Method(
        "knowledge/search",
        "notes.search",
        "search QUERY",
        ("search staging vpn", "search OPS-204 --bundle ./docs --format json"),
    ),
    Method("knowledge/list", "notes.list_notes", "list", ("list --type lessons",)),
    Method("knowledge/show", "notes.show", "show REF", ("show memories/vpn", "show 'team//runbook#Rollback'")),
    Method(
        "knowledge/remember",
        "notes.remember",
        "remember TEXT",
        ("remember 'Staging deploys need the VPN' --tag ops", "remember --name rollback - < notes.md"),
        writes=True,
    ),
    Method(
        "knowledge/forget", "changes.forget", "forget REF", ("forget memories/vpn --reason 'No VPN now'",), writes=True
    ),
    Method("knowledge/move", "changes.move_note", "move REF TO", ("move memories/vpn ops/tunnel",), writes=True),
    Method("knowledge/edit", "changes.edit", "edit REF", ("edit memories/vpn",), writes=True),
    Method(
        "context/inject",
        "context.inject",
        "inject PROMPT",
        ("inject 'why does the staging deploy hang?'", "inject --explain - < traceback.txt"),
        fails_open=True,
    ),
    Method(
        "context/explain",
        "context.explain",
        "explain PROMPT",
        ("explain 'what about OPS-204?'", "explain --command 'npm install zod'", "explain --file web/app.ts"),
        fails_open=True,
    ),
    Method(
        "proposal/create",
        "proposals.create",
        "proposal create KIND REF",
        (
            "proposal create update memories/vpn --content-file vpn.md --reason 'The port moved'",
            "proposal create retire memories/old-vpn --successor-ref memories/vpn",
        ),
        writes=True,
    ),
    Method("proposal/list", "proposals.list_proposals", "proposal list", ("proposal list --status rejected",)),
    Method("proposal/show", "proposals.show", "proposal show ID", ("proposal show 3fa2",)),
    Method("proposal/diff", "proposals.show_diff", "proposal diff ID", ("proposal diff 3fa2 --unified | git apply",)),
    Method(
        "proposal/accept",
        "proposals.accept",
        "proposal accept ID",
        ("proposal accept 3fa2", "proposal accept --generator consolidate --yes"),
        writes=True,
    ),
    Method(
        "proposal/reject",
        "proposals.reject",
        "proposal reject ID",
        ("proposal reject 3fa2 --reason 'Still true'", "proposal reject --older-than 30d --reason 'Too old'"),
        writes=True,
    ),
    Method("proposal/brief", "brief.brief", "proposal brief ID"),
    Method("proposal/draft", "proposals.save_draft", "proposal draft ID", writes=True),
    Method("proposal/redo", "proposals.redo", "proposal redo ID", writes=True),
    Method("proposal/revert", "proposals.revert", "proposal revert ID", ("proposal revert memories/vpn",), writes=True),
    Method(
        "proposal/reopen",
        "proposals.reopen",
        "proposal reopen IDS",
        ("proposal reopen memories/vpn --reason Misread",),
        writes=True,
    ),
    Method("proposal/decideMany", "proposals.decide_many", "proposal decide-many OUTCOME", slow=True, writes=True),
    Method(
        "proposal/drain", "proposals.drain", "proposal drain", ("proposal drain --dry-run",), slow=True, writes=True
    ),
    Method(
        "proposal/export",
        "team.export_proposals",
        "proposal export IDS",
        ("proposal export --bundle org --branch notes",),
        writes=True,
    ),
    Method("proposal/send", "team.send", "proposal send ID", writes=True),
    Method("queue/move", "team.move_queue", "queue move DIRECTION", ("queue move in",), slow=True, writes=True),
    Method(
        "feedback/record",
        "feedback.record_feedback",
        "feedback REF SIGNAL",
        (
            "feedback memories/vpn positive",
            "feedback memories/vpn negative --reason 'The port is 7412 now'",
            "feedback memories/vpn irrelevant --prompt 'rename the staging branch'",
        ),
        writes=True,
    ),
    Method("feedback/settle", "feedback.settle", "settle REF", ("settle memories/vpn",), writes=True),
    Method("knowledge/doubts", "health.doubts", "doubts"),
    Method("log/list", "feedback.list_events", "log", ("log --since 7d --type proposal_accepted",)),
    Method(
        "bundle/reconnect",
        "feedback.reconnect",
        "bundle reconnect OLD_PATH",
        ("bundle reconnect ~/old/notes --bundle team",),
        writes=True,
    ),
    Method("hook/list", "hooks.list_hooks", "hook list", fails_open=True),
    Method(
        "hook/run",
        "hooks.run",
        "hook run EVENT",
        ("hook run session.start --session-id s1", """hook run tool.pre --tool '{"name": "shell"}'"""),
        fails_open=True,
    ),
    Method("context/readers", "audit.list_readers", "readers", slow=True),
    Method("context/receipts", "audit.list_receipts", "receipts", ("receipts --ref memories/vpn",)),
    Method(
        "knowledge/lint",
        "health.lint_notes",
        "lint REFS",
        ("lint --bundle ./docs", "lint --ignore duplicate --fail-on error"),
        slow=True,
    ),
    Method("knowledge/test", "cases.run", "test", ("test --junit report.xml", "test --base origin/main"), slow=True),
    Method("context/stats", "health.stats", "stats", ("stats --since 7d",)),
    Method("context/census", "audit.take_census", "census PATHS", ("census ~/.local/share/gptme/logs",), slow=True),
    Method(
        "session/writeMetadata",
        "hooks.write_metadata",
        "session write-metadata ARTIFACTS_DIR",
        ("session write-metadata artifacts --session-id s1 --tag smoke",),
        fails_open=True,
    ),
    Method(
        "legacy/save",
        "legacy.save",
        "legacy save PROBLEM RESOLUTION",
        ("legacy save 'Sync stalls' 'Warm the cache'",),
        writes=True,
    ),
    Method("legacy/list", "legacy.list_entries", "legacy list", ("legacy list --tag cache",)),
    Method("legacy/search", "legacy.search", "legacy search QUERY", ("legacy search sync stalls",)),
    Method("legacy/delete", "legacy.delete", "legacy delete ID", ("legacy delete 66f2b822",), writes=True),
    Method(
        "legacy/migrate", "legacy.migrate", "legacy migrate IDS", ("legacy migrate --dry-run",), slow=True, writes=True
    ),
    Method("legacy/quarantine", "legacy.set_aside", "legacy quarantine IDS", writes=True),
    Method("legacy/restore", "legacy.restore", "legacy restore BACKUP_PATH", writes=True),
    Method(
        "improve/run",
        "improve.run",
        "improve REFS",
        ("improve --plan", "improve team//skills/x"),
        slow=True,
        writes=True,
    ),
    Method(
        "session/learn",
        "learn.learn",
        "learn PATHS",
        ("learn --dry-run", "learn --since 30d", "learn ~/exports/chat.jsonl"),
        slow=True,
        writes=True,
    ),
    Method("session/turns", "learn.turns", "session turns", slow=True, writes=True),
    Method("proposal/impact", "learn.impact", "proposal impact ID", ("proposal impact 3fa2",), slow=True),
    Method(
        "cues/write",
        "improve.write_cues",
        "cues REFS",
        ("cues --dry-run", "cues --bundle docs", "cues --brief"),
        slow=True,
        writes=True,
    ),
    Method(
        "cues/propose",
        "improve.propose_cues",
        "proposal cues NOTES",
        ("proposal cues - < cues.json",),
        slow=True,
        writes=True,
    ),
    Method(
        "task/add",
        "tasks.add",
        "task add NAME",
        (
            "task add nightly --preset improve --bundle team",
            'task add nightly --schedule "15 3 * * *" --command "improve --bundle team --skip-if-locked"',
        ),
        writes=True,
    ),
    Method("task/list", "tasks.list_tasks", "task list"),
    Method("task/run", "tasks.run", "task run NAME", ("task run nightly", "task run --due"), slow=True, writes=True),
    Method("task/history", "tasks.list_runs", "task history NAME"),
    Method("task/remove", "tasks.remove", "task remove NAME", writes=True),
)

METHODS = {method.name: method for method in _ROWS}


def call_by_name(
    service: "Service", name: str, params: Mapping[str, object], caller: Caller = NOBODY
) -> dict[str, Any]:
    """With params and result as they are on the wire."""
    method = METHODS[name]
    result: dict[str, Any] = msgspec.to_builtins(method.call(service, msgspec.convert(params, method.params), caller))
    return result
