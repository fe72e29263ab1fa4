"""Every method. The server, the command line, the JSON Schema and the reference all come from here."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from sidecar.caller import NOBODY, Caller, working_for
from sidecar.errors import Refusal
from sidecar.record import Record

if TYPE_CHECKING:
    from sidecar.api.service import Service

Power = Literal["read", "propose", "decide", "grant"]
"""The most that a method or a command may do. Agents' permission rules and MCP's read-only hints come from it.

- read: it changes no note, proposal or setting, though it may fill a cache or record a delivery.
- propose: it adds a proposal, feedback or a record, and changes no note.
- decide: it changes notes, or what becomes of a proposal, which is a person's to do.
- grant: it gives or withdraws access, to notes, to past sessions or to an agent's prompts.
"""

ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Method:
    """One row of the table. Every door calls a method through its row, so all of them behave alike."""

    name: str
    implementation: str
    """A function in `sidecar.api`, as `module.name`. It is imported at first use, to keep start-up short."""
    command: str
    """Its words on the command line, then its positional parameters in capitals."""
    may: Power
    examples: tuple[str, ...] = ()
    slow: bool = False
    """It may run for minutes, so a server keeps it off the threads that quick calls need."""
    writes: bool = False
    """It may wait for a lock, so a server keeps it off the threads that reads need."""
    fails_open: bool = False
    """It answers even when the settings are broken, and reports that in its result."""
    urgent: bool = False
    """A prompt or a tool call waits for it, so a server gives it threads that no other call can fill."""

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
        """Return the handler's result. One that has warnings also warns of an outage, which may have cut it short."""
        result = self.perform(service, lambda: self.handler(service, params, caller), caller)
        outage = service.state.queue.outage()
        warnings = getattr(result, "warnings", None)
        if self.urgent or outage is None or warnings is None or outage.text in warnings:
            return result
        return msgspec.structs.replace(result, warnings=[*warnings, outage.text])

    def perform(self, service: "Service", work: Callable[[], ResultT], caller: Caller) -> ResultT:
        """Do this method's work with what every call gets: checked settings, a repaired index and plain refusals.

        Only the agents' hook brings work of its own, since its events hold more than the wire can carry.
        """
        if not self.fails_open:
            service.check_settings()
        try:
            with working_for(caller):
                if not self.fails_open:  # those answer prompts, which wait for nothing
                    service.settle_writes()
                return service.library.with_repair(work)
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise Refusal("refused", f"{where}{error.strerror or error}.") from None
        finally:
            if self.writes:
                service.state.close()  # so that state.db alone holds what was acknowledged


_ROWS = (
    Method("sidecar/status", "status.status", "status", may="read", fails_open=True),
    Method("index/sync", "status.sync", "index", may="read", slow=True),
    Method(
        "knowledge/search",
        "notes.search",
        "search QUERY",
        may="read",
        examples=("search staging vpn", "search OPS-204 --bundle ./docs --format json"),
    ),
    Method("knowledge/list", "notes.list_notes", "list", may="read", examples=("list --type lessons",)),
    Method(
        "knowledge/show",
        "notes.show",
        "show REF",
        may="read",
        examples=("show memories/vpn", "show 'team//runbook#Rollback'"),
    ),
    Method(
        "knowledge/remember",
        "notes.remember",
        "remember TEXT",
        may="decide",
        examples=(
            "remember 'Staging deploys need the VPN' --tag ops",
            "remember --name rollback - < notes.md",
            "remember 'Use pnpm here' --command 'npm install' --guard deny",
        ),
        writes=True,
    ),
    Method(
        "knowledge/propose",
        "propose.propose",
        "propose TEXT",
        may="propose",
        examples=(
            "propose 'Use pnpm here' --command 'npm install' --guard deny",
            "propose --ref memories/vpn --reason 'The port moved' - < vpn.md",
            "propose --ref memories/old-vpn --retire --successor-ref memories/vpn",
        ),
        writes=True,
    ),
    Method(
        "knowledge/forget",
        "changes.forget",
        "forget REF",
        may="decide",
        examples=("forget memories/vpn --reason 'No VPN now'",),
        writes=True,
    ),
    Method(
        "knowledge/exclude",
        "changes.exclude",
        "exclude REF",
        may="decide",
        examples=("exclude docs//old-vpn",),
        writes=True,
    ),
    Method(
        "knowledge/move",
        "changes.move_note",
        "move REF TO",
        may="decide",
        examples=("move memories/vpn ops/tunnel",),
        writes=True,
    ),
    Method("knowledge/edit", "changes.edit", "edit REF", may="decide", examples=("edit memories/vpn",), writes=True),
    Method(
        "context/inject",
        "context.inject",
        "inject PROMPT",
        may="read",
        examples=("inject 'why does the staging deploy hang?'", "inject --explain - < traceback.txt"),
        fails_open=True,
        urgent=True,
    ),
    Method(
        "context/explain",
        "context.explain",
        "explain PROMPT",
        may="read",
        examples=("explain 'what about OPS-204?'", "explain --command 'npm install zod'", "explain --file web/app.ts"),
        fails_open=True,
    ),
    Method(
        "proposal/create",
        "proposals.create",
        "proposal create KIND REF",
        may="propose",
        examples=(
            "proposal create update memories/vpn --content-file vpn.md --reason 'The port moved'",
            "proposal create retire memories/old-vpn --successor-ref memories/vpn",
        ),
        writes=True,
    ),
    Method(
        "proposal/list",
        "proposals.list_proposals",
        "proposal list",
        may="read",
        examples=("proposal list --status rejected",),
    ),
    Method("proposal/show", "proposals.show", "proposal show ID", may="read", examples=("proposal show 3fa2",)),
    Method(
        "proposal/diff",
        "proposals.show_diff",
        "proposal diff ID",
        may="read",
        examples=("proposal diff 3fa2 --unified | git apply",),
    ),
    Method(
        "proposal/accept",
        "proposals.accept",
        "proposal accept ID",
        may="decide",
        examples=("proposal accept 3fa2", "proposal accept --generator consolidate --yes"),
        writes=True,
    ),
    Method(
        "proposal/reject",
        "proposals.reject",
        "proposal reject ID",
        may="decide",
        examples=("proposal reject 3fa2 --reason 'Still true'", "proposal reject --older-than 30d --reason 'Too old'"),
        writes=True,
    ),
    # It may grant, since its back-test prints past prompts.
    Method("proposal/brief", "brief.brief", "proposal brief ID", may="grant"),
    # It may decide, since the reviewer would take the text for their own.
    Method("proposal/draft", "proposals.save_draft", "proposal draft ID", may="decide", writes=True),
    Method("proposal/redo", "proposals.redo", "proposal redo ID", may="decide", writes=True),
    Method(
        "proposal/revert",
        "proposals.revert",
        "proposal revert ID",
        may="decide",
        examples=("proposal revert memories/vpn",),
        writes=True,
    ),
    Method(
        "proposal/reopen",
        "proposals.reopen",
        "proposal reopen IDS",
        may="decide",
        examples=("proposal reopen memories/vpn --reason Misread",),
        writes=True,
    ),
    Method(
        "proposal/decideMany",
        "proposals.decide_many",
        "proposal decide-many OUTCOME",
        may="decide",
        slow=True,
        writes=True,
    ),
    Method(
        "proposal/drain",
        "proposals.drain",
        "proposal drain",
        may="decide",
        examples=("proposal drain --dry-run",),
        slow=True,
        writes=True,
    ),
    Method(
        "proposal/export",
        "team.export_proposals",
        "proposal export IDS",
        may="decide",
        examples=("proposal export --bundle org --branch notes",),
        writes=True,
    ),
    # It may grant, since the team gets to read its quotes.
    Method("proposal/send", "team.send", "proposal send ID", may="grant", writes=True),
    Method(
        "queue/move",
        "team.move_queue",
        "queue move DIRECTION",
        may="grant",
        examples=("queue move in",),
        slow=True,
        writes=True,
    ),
    Method(
        "feedback/record",
        "feedback.record_feedback",
        "feedback REF SIGNAL",
        may="propose",
        examples=(
            "feedback memories/vpn positive",
            "feedback memories/vpn negative --reason 'The port is 7412 now'",
            "feedback memories/vpn irrelevant --prompt 'rename the staging branch'",
        ),
        writes=True,
    ),
    Method(
        "feedback/settle", "feedback.settle", "settle REF", may="decide", examples=("settle memories/vpn",), writes=True
    ),
    Method("knowledge/doubts", "health.doubts", "doubts", may="read"),
    Method(
        "log/list", "feedback.list_events", "log", may="read", examples=("log --since 7d --type proposal_accepted",)
    ),
    Method(
        "bundle/reconnect",
        "feedback.reconnect",
        "bundle reconnect OLD_PATH",
        may="decide",
        examples=("bundle reconnect ~/old/notes --bundle team",),
        writes=True,
    ),
    Method("hook/list", "hooks.list_hooks", "hook list", may="read", fails_open=True),
    Method(
        "hook/run",
        "hooks.run",
        "hook run EVENT",
        may="read",
        examples=("hook run session.start --session-id s1", """hook run tool.pre --tool '{"name": "shell"}'"""),
        fails_open=True,
        urgent=True,
    ),
    Method("context/readers", "audit.list_readers", "readers", may="read", slow=True),
    Method(
        "context/receipts", "audit.list_receipts", "receipts", may="read", examples=("receipts --ref memories/vpn",)
    ),
    Method(
        "knowledge/lint",
        "health.lint_notes",
        "lint REFS",
        may="read",
        examples=("lint --bundle ./docs", "lint --ignore duplicate --fail-on error"),
        slow=True,
    ),
    Method(
        "instructions/check",
        "instruction_check.check",
        "instructions check PATHS",
        may="read",
        examples=("instructions check", "instructions check AGENTS.md --format json"),
        slow=True,
    ),
    Method(
        "knowledge/test",
        "cases.run",
        "test",
        may="read",
        examples=("test --junit report.xml", "test --base origin/main"),
        slow=True,
    ),
    Method("context/stats", "health.stats", "stats", may="read", examples=("stats --since 7d",)),
    Method(
        "report/write",
        "report.write_report",
        "report COUNT_FILES",
        may="propose",
        examples=("report --out report.html", "report --counts mine.json", "report --out team.html counts/*.json"),
        slow=True,
        writes=True,
    ),
    # It may grant, since it reads past sessions.
    Method(
        "context/census",
        "audit.take_census",
        "census PATHS",
        may="grant",
        examples=("census ~/.local/share/gptme/logs",),
        slow=True,
    ),
    Method(
        "session/writeMetadata",
        "hooks.write_metadata",
        "session write-metadata ARTIFACTS_DIR",
        may="propose",
        examples=("session write-metadata artifacts --session-id s1 --tag smoke",),
        fails_open=True,
    ),
    Method(
        "legacy/save",
        "legacy.save",
        "legacy save PROBLEM RESOLUTION",
        may="decide",
        examples=("legacy save 'Sync stalls' 'Warm the cache'",),
        writes=True,
    ),
    Method("legacy/list", "legacy.list_entries", "legacy list", may="read", examples=("legacy list --tag cache",)),
    Method(
        "legacy/search", "legacy.search", "legacy search QUERY", may="read", examples=("legacy search sync stalls",)
    ),
    Method(
        "legacy/delete",
        "legacy.delete",
        "legacy delete ID",
        may="decide",
        examples=("legacy delete 66f2b822",),
        writes=True,
    ),
    Method(
        "legacy/migrate",
        "legacy.migrate",
        "legacy migrate IDS",
        may="decide",
        examples=("legacy migrate --dry-run",),
        slow=True,
        writes=True,
    ),
    Method("legacy/quarantine", "legacy.set_aside", "legacy quarantine IDS", may="decide", writes=True),
    Method("legacy/restore", "legacy.restore", "legacy restore BACKUP_PATH", may="decide", writes=True),
    Method(
        "improve/run",
        "improve.run",
        "improve REFS",
        may="propose",
        examples=("improve --plan", "improve team//skills/x"),
        slow=True,
        writes=True,
    ),
    # It may grant, since it reads past sessions.
    Method(
        "session/learn",
        "learn.learn",
        "learn PATHS",
        may="grant",
        examples=("learn --dry-run", "learn --since 30d", "learn ~/exports/chat.jsonl"),
        slow=True,
        writes=True,
    ),
    # It may grant, since it reads past sessions.
    Method("session/turns", "learn.turns", "session turns", may="grant", slow=True, writes=True),
    Method(
        "instructions/adopt",
        "adopt.adopt",
        "instructions adopt PATHS",
        may="propose",
        examples=("instructions adopt --dry-run", "instructions adopt AGENTS.md"),
        slow=True,
        writes=True,
    ),
    Method("consent/withdraw", "consent.withdraw", "consent withdraw", may="grant", writes=True),
    # It may grant, since it reads past sessions.
    Method(
        "proposal/impact",
        "impact.impact",
        "proposal impact ID",
        may="grant",
        examples=("proposal impact 3fa2",),
        slow=True,
    ),
    # It may grant, since it lets every connected agent read past sessions.
    Method(
        "history/sync",
        "history.sync",
        "history sync PATHS",
        may="grant",
        examples=("history sync", "history sync ~/exports"),
        slow=True,
        writes=True,
    ),
    Method(
        "history/search",
        "history.search",
        "history search QUERY",
        may="read",
        examples=("history search why we dropped redis", "history search retry --kind commit --since 90d"),
    ),
    Method(
        "history/show",
        "history.show",
        "history show ID",
        may="read",
        examples=("history show s3fa2c81d0", "history show s3fa2c81d0 --turn 12"),
    ),
    # It may grant, since it withdraws what agents can read.
    Method(
        "history/forget",
        "history.forget",
        "history forget IDS",
        may="grant",
        examples=("history forget s3fa2c81d0", "history forget --all"),
        slow=True,
        writes=True,
    ),
    Method(
        "cues/write",
        "improve.write_cues",
        "cues REFS",
        may="propose",
        examples=("cues --dry-run", "cues --bundle docs", "cues --brief"),
        slow=True,
        writes=True,
    ),
    Method(
        "cues/propose",
        "improve.propose_cues",
        "proposal cues NOTES",
        may="propose",
        examples=("proposal cues - < cues.json",),
        slow=True,
        writes=True,
    ),
    # It may decide, since a task can drain.
    Method(
        "task/add",
        "tasks.add",
        "task add NAME",
        may="decide",
        examples=(
            "task add nightly --preset improve --bundle team",
            'task add nightly --schedule "15 3 * * *" --command "improve --bundle team --skip-if-locked"',
        ),
        writes=True,
    ),
    Method("task/list", "tasks.list_tasks", "task list", may="read"),
    # It may decide, since a task can drain.
    Method(
        "task/run",
        "tasks.run",
        "task run NAME",
        may="decide",
        examples=("task run nightly", "task run --due"),
        slow=True,
        writes=True,
    ),
    Method("task/history", "tasks.list_runs", "task history NAME", may="read"),
    Method("task/remove", "tasks.remove", "task remove NAME", may="decide", writes=True),
)

METHODS = {method.name: method for method in _ROWS}

_COMMANDS_WITHOUT_A_METHOD: dict[str, Power] = {
    "bundle list": "read",
    "completion": "read",
    "doctor": "read",
    "help": "read",
    "model pull": "read",
    "schema": "read",
    "review": "decide",
    "share": "decide",
    "bundle add": "grant",
    "bundle remove": "grant",
    "bundle update": "grant",
    "engine add": "grant",  # prompts and notes are sent to an engine
    "hook disable": "grant",
    "hook enable": "grant",
    "init": "grant",  # it trusts the workspace
    "install": "grant",
    "mcp": "grant",  # one of its tools reads past sessions
    "secret allow": "grant",
    "serve": "grant",  # it answers every method
    "task install": "grant",
    "trust": "grant",
    "uninstall": "grant",
}

COMMAND_POWERS = {" ".join(method.words): method.may for method in _ROWS} | _COMMANDS_WITHOUT_A_METHOD
"""What each command may do, by its words."""


def call_by_name(
    service: "Service", name: str, params: Mapping[str, object], caller: Caller = NOBODY
) -> dict[str, Any]:
    """Call a method, with its params and its result as they are on the wire."""
    method = METHODS[name]
    result: dict[str, Any] = msgspec.to_builtins(method.call(service, msgspec.convert(params, method.params), caller))
    return result
