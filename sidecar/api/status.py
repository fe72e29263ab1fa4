"""Methods that report on the bundles and their indexes."""

import threading
from collections.abc import Iterator
from typing import Annotated, Literal

from sidecar import __version__, files, pruning, text
from sidecar.api.consent import Allowed, allowed
from sidecar.api.params import NoParams, Notices, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import grants, load
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.health.moved import left_behind
from sidecar.health.problems import FileProblem, file_problems
from sidecar.index import vocabulary
from sidecar.notes.bundles import Bundle
from sidecar.problems import as_notices, as_warnings
from sidecar.record import Record
from sidecar.state import faults

_MOST_FAULTS = 10


class BundleStatus(Record):
    name: str
    path: str
    writable: bool
    delivery: Literal["auto", "explicit"]
    trusted: bool
    notes: int


class AwaitedTrust(Record):
    """A workspace's file that is not trusted as it stands."""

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
    write_target: Annotated[str | None, doc("There is none while a write has to name its bundle.")] = None
    notices: Notices = ()
    awaits_trust: AwaitedTrust | None = None
    consent: Allowed | None = None


def status(service: Service, params: NoParams, caller: Caller) -> Status:
    """Show the bundles, whether search is semantic, and what is amiss."""
    library = service.library
    warnings = as_warnings(service.problems() + service.state.sync())
    bundles = []
    for bundle in service.bundles:
        try:
            note_count = len(library.snapshot(bundle).notes)
        except (OSError, Refusal) as error:
            note_count = 0
            warnings.append(f"The bundle {bundle.name} cannot be indexed: {error}")
        bundles.append(_bundle_status(bundle, note_count))
    is_indexed = all(index.scanned for index in library.indexes.values())
    if is_indexed:
        warnings += _warnings_about_files(service)
    warnings += _recent_faults(service)
    warnings += _left_behind(service)
    warnings += _missing_setup(service)
    of_library = library.problems()
    workspace = service.config.workspace
    return Status(
        version=__version__,
        bundles=bundles,
        semantic=library.semantic.has_model(),
        warnings=warnings + as_warnings(of_library),
        unembedded=library.semantic.unembedded(library.snapshots()) if is_indexed else None,
        workspace=str(workspace.root) if workspace else None,
        default_bundle=service.bundles.default_name,
        write_target=None if service.config.write_target_is_unclear else service.bundles.write_target_name,
        notices=as_notices(of_library),
        awaits_trust=_awaited_trust(service.config),
        consent=_consent(service),
    )


def _consent(service: Service) -> Allowed | None:
    """Return what is allowed for past sessions, or None if a broken state database leaves that unknown."""
    try:
        return allowed(service)
    except Refusal:
        return None


def _bundle_status(bundle: Bundle, note_count: int) -> BundleStatus:
    return BundleStatus(
        name=bundle.name,
        path=str(bundle.location),
        writable=bundle.writable,
        delivery="auto" if bundle.trusted and not bundle.explicit else "explicit",
        trusted=bundle.trusted,
        notes=note_count,
    )


def _warnings_about_files(service: Service) -> list[str]:
    """Return one warning for all the files that have problems, if any has."""
    problems = file_problems(service.library)
    if not problems:
        return []
    return [f"{len(problems)} problem(s) in notes, first in {problems[0].path}. List them with: sidecar index"]


def _recent_faults(service: Service) -> list[str]:
    """Return a warning for each fault that a hook or background work has recorded lately."""
    recent = faults.recent(service.config.places, service.now())
    warnings = [f"At {at}: {cause}" for cause, at in recent.items()]
    return warnings[:_MOST_FAULTS]


def _left_behind(service: Service) -> list[str]:
    """Return a warning for each bundle that was moved without its history, or none if the state cannot be read."""
    try:
        return as_warnings(left_behind(service.config, service.bundles, service.state))
    except (OSError, Refusal):
        return []


def _missing_setup(service: Service) -> Iterator[str]:
    """Yield a warning if there is no bundle, and one if the model is wanted and absent."""
    is_explained_elsewhere = service.config.error or service.config.trust_problem or service.config.is_workspace_broken
    if not list(service.bundles) and not is_explained_elsewhere:
        yield "No bundle is set up. Run: sidecar init"
    if service.settings.semantic.enabled and not service.library.semantic.has_model():
        where = service.settings.semantic.model
        remedy = f"No usable model is in {where}." if where else "Fetch the model with: sidecar model pull"
        yield f"Search is lexical, by words alone. {remedy}"


def _awaited_trust(config: Config) -> AwaitedTrust | None:
    """Return what trusting the workspace's file would grant, or None if it is trusted or cannot be read."""
    if not (config.workspace and config.trust_problem):
        return None
    try:
        asked = load.as_asked(config, config.workspace)
    except load.BadSettings:  # the warnings say why
        return None
    sentences = list(grants.in_words(asked))
    if config.trusted:
        sentences.insert(0, f"New since you last trusted it: {', '.join(config.waiting)}.")
    return AwaitedTrust(
        file=str(config.workspace.file),
        hash=files.digest(config.workspace.content),
        grants=[text.visible(" ".join(sentence.split())) for sentence in sentences],
    )


class Synced(Record):
    """The state of the indexes once they match the disk."""

    notes: int
    semantic: Annotated[bool, doc("Whether vectors are in use.")]
    problems: list[FileProblem]


def sync(service: Service, params: NoParams, caller: Caller) -> Synced:
    """Bring words and vectors up to date with the disk, and list the files that have problems."""
    library = service.library
    lacks_weights = not vocabulary.are_weights_cached(service.config.places.cache)
    if lacks_weights:
        threading.Thread(target=library.load_weights, name="weights", daemon=True).start()
    library.refresh(caller)
    if lacks_weights:
        library.load_weights()
    library.prepare_languages()
    library.semantic.embed(library.snapshots(), caller)
    service.publish_actions()
    service.state.sync()
    pruning.prune(service.config, service.state)
    count = sum(len(snapshot.notes) for snapshot in library.snapshots())
    return Synced(notes=count, semantic=library.semantic.has_model(), problems=file_problems(library))
