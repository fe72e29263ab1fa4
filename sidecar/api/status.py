"""Methods that report on the bundles and their indexes."""

import threading
from typing import Annotated, Literal

from sidecar import __version__, files, pruning, text
from sidecar.api.params import NoParams, Notices, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import grants, load
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.health.problems import Problem, file_problems
from sidecar.index import vocabulary
from sidecar.problems import as_warnings
from sidecar.record import Record
from sidecar.state import faults


class BundleStatus(Record):
    name: str
    path: str
    writable: bool
    delivery: Literal["auto", "explicit"]
    trusted: bool
    notes: int


class AwaitedTrust(Record):
    file: str
    hash: Annotated[str, doc("For `sidecar trust --hash`, so that only what was shown is trusted.")]
    grants: Annotated[list[str], doc("What trusting the file would grant, in words.")]


class Status(Record):
    version: str
    bundles: list[BundleStatus]
    semantic: Annotated[bool, doc("Whether the embedding model is in use.")]
    warnings: list[str]
    unembedded: Annotated[int | None, doc("Sections that still await their vectors.")] = None
    workspace: str | None = None
    default_bundle: str | None = None
    write_target: str | None = None
    notices: Notices = ()
    awaits_trust: AwaitedTrust | None = None


def status(service: Service, params: NoParams, caller: Caller) -> Status:
    """Show the bundles, whether search is semantic, and what is amiss."""
    library, warnings = service.library, as_warnings(service.problems() + service.state.sync())
    bundles = []
    for bundle in service.bundles:
        try:
            count = len(library.snapshot(bundle).notes)
        except (OSError, Refusal) as error:
            count = 0
            warnings.append(f"The bundle {bundle.name} cannot be indexed: {error}")
        delivery: Literal["auto", "explicit"] = "auto" if bundle.trusted and not bundle.explicit else "explicit"
        bundles.append(BundleStatus(bundle.name, str(bundle.root), bundle.writable, delivery, bundle.trusted, count))
    is_indexed = all(index.scanned for index in library.indexes.values())
    if is_indexed and (problems := file_problems(library)):
        warnings.append(
            f"{len(problems)} problem(s) in notes, first in {problems[0].path}. List them with: sidecar index"
        )
    warnings += [f"At {at}: {cause}" for cause, at in faults.recent(service.config.places, service.now()).items()][:10]
    if not (bundles or service.config.error or service.config.trust_warning):
        warnings.append("No bundle is set up. Run: sidecar init")
    if service.settings.semantic.enabled and not library.semantic.has_model():
        where = service.settings.semantic.model
        remedy = f"No usable model is in {where}." if where else "Fetch the model with: sidecar model pull"
        warnings.append(f"Search is lexical, by words alone. {remedy}")
    return Status(
        __version__,
        bundles,
        library.semantic.has_model(),
        warnings + library.warnings(),
        unembedded=library.semantic.unembedded(library.snapshots()) if is_indexed else None,
        workspace=str(service.config.workspace.root) if service.config.workspace else None,
        default_bundle=service.bundles.default_name,
        write_target=service.bundles.write_target_name,
        notices=tuple(library.notices()),
        awaits_trust=_awaited_trust(service.config),
    )


def _awaited_trust(config: Config) -> AwaitedTrust | None:
    if not (config.workspace and config.trust_warning):
        return None
    try:
        asked = load.as_asked(config, config.workspace)
    except load.BadSettings:  # the warnings say why
        return None
    said = [f"New since you last trusted it: {', '.join(config.waiting)}."] if config.trusted else []
    said += grants.in_words(asked)
    file, hash = str(config.workspace.file), files.digest(config.workspace.content)
    return AwaitedTrust(file, hash, [text.visible(" ".join(each.split())) for each in said])


class Synced(Record):
    notes: int
    semantic: Annotated[bool, doc("Whether vectors are in use.")]
    problems: list[Problem]


def sync(service: Service, params: NoParams, caller: Caller) -> Synced:
    """Bring words and vectors up to date with the disk, and list the files that have problems."""
    library = service.library
    if lacks_weights := not vocabulary.are_weights_cached(service.config.places.cache):
        threading.Thread(target=library.load_weights, name="weights", daemon=True).start()
    library.refresh(caller)
    if lacks_weights:
        library.load_weights()
    library.prepare_languages()
    library.semantic.embed(library.snapshots(), caller)
    service.publish_actions()
    service.state.sync()
    pruning.prune(service.config.places, service.state)
    count = sum(len(snapshot.notes) for snapshot in library.snapshots())
    return Synced(count, library.semantic.has_model(), file_problems(library))
