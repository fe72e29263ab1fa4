"""`sidecar edit` and `forget`: the changes to a note in which the person at the terminal has a part."""

from pathlib import Path
from typing import Any

import click

from sidecar import files, text
from sidecar.api.changes import Changed, EditParams, ExcludeParams
from sidecar.api.service import Service
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import refusals_exit, usable_service
from sidecar.cli.parameters import params_from
from sidecar.errors import Refusal
from sidecar.notes import refs
from sidecar.record import Record

_EDIT = METHODS["knowledge/edit"]
_FORGET = METHODS["knowledge/forget"]


def edit_in_editor(service: Service, ref: str, bundle: str | None = None, reason: str | None = None) -> Changed:
    """Open a note in the person's editor, and write what they save. If that is refused, their text goes to a file."""
    parsed = refs.parse(ref)
    note = service.bundles.locate_in(service.bundles.write_target(bundle, parsed), parsed)
    data = note.read()
    edited = click.edit(text.decode(data).replace("\r\n", "\n"), extension=".md")
    if edited is None:
        raise Refusal("refused", "The editor saved nothing, so nothing was changed.")
    params = EditParams(ref=note.ref, content=edited, base_hash=files.digest(data), reason=reason)
    try:
        changed: Changed = commands.call(service, _EDIT.name, params)
    except Refusal as refusal:
        if refusal.kind == "duplicate":
            raise
        kept = service.config.places.data / "unsaved" / Path(note.path).name
        files.replace(kept, edited.encode(), mode=0o600)
        raise Refusal(refusal.kind, f"{refusal.message} Your text is kept in {kept}", refusal.hint) from None
    return changed


def _edit(output: str, **given: Any) -> None:
    has_content = given["content"] is not None or given["content_file"]
    if has_content:
        commands.run(_EDIT, given, output)
        return
    with refusals_exit(output):
        service, bundle = usable_service(given["bundle"])
        changed = edit_in_editor(service, given["ref"], bundle, given["reason"])
        commands.report(service, _EDIT, changed, output, dry_run=False)


edit = commands.command(_EDIT, "edit")
edit.callback = _edit
next(param for param in edit.params if param.name == "content").required = False


def forget_or_exclude(service: Service, params: Record) -> Record:
    """Forget a note. If it is read-only, ask the person at the terminal whether to exclude it instead."""
    try:
        result: Record = commands.call(service, _FORGET.name, params)
    except Refusal as refusal:
        ref = refusal.details.get("excludable")
        question = terminal.styled(f"{refusal.message} Exclude it from searches and prompts?")
        if not (ref and terminal.is_interactive() and click.confirm(question, err=True)):
            raise
        result = commands.call(service, "knowledge/exclude", ExcludeParams(str(ref)))
    return result


def _forget(output: str, **given: Any) -> None:
    with refusals_exit(output):
        service, bundle = usable_service(given["bundle"])
        result = forget_or_exclude(service, params_from(_FORGET, given | {"bundle": bundle}))
        commands.report(service, _FORGET, result, output, dry_run=False)


forget = commands.command(_FORGET, "forget")
forget.callback = _forget
