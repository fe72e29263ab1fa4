"""Every method. The server, the command line, the JSON Schema and the reference all come from here."""

from sidecar.api import context, notes
from sidecar.api.method import Method
from sidecar.record import Record

_ROWS = (
    Method("sidecar/status", notes.status, "status", fails_open=True),
    Method("index/sync", notes.sync, "index", slow=True),
    Method(
        "knowledge/search",
        notes.search,
        "search QUERY",
        ("search staging vpn", "search OPS-204 --bundle ./docs --format json"),
    ),
    Method("knowledge/list", notes.list_notes, "list", ("list --type lessons",)),
    Method("knowledge/show", notes.show, "show REF", ("show memories/vpn", "show 'team//runbook#Rollback'")),
    Method(
        "knowledge/remember",
        notes.remember,
        "remember TEXT",
        ("remember 'Staging deploys need the VPN' --tag ops", "remember --name rollback - < notes.md"),
    ),
    Method(
        "context/inject",
        context.inject,
        "inject PROMPT",
        ("inject 'why does the staging deploy hang?'", "inject --explain - < traceback.txt"),
        fails_open=True,
    ),
    Method(
        "context/explain",
        context.explain,
        "explain PROMPT",
        ("explain 'what about OPS-204?'",),
        fails_open=True,
    ),
)

METHODS = {method.name: method for method in _ROWS}

NOTIFICATIONS: dict[str, type[Record]] = {}
