"""The method that runs a workspace's tests for memory, on that workspace's own bundles and nothing personal."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from sidecar import files
from sidecar.api.params import doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import git, load, workspace
from sidecar.config.load import Config
from sidecar.config.repository import Repository
from sidecar.config.settings import BundleSettings, Semantic
from sidecar.config.workspace import Workspace
from sidecar.errors import Refusal
from sidecar.memory_tests import cases, reports, running
from sidecar.memory_tests.cases import Case, Cases
from sidecar.memory_tests.running import CaseResult
from sidecar.notes import checkouts, filed_cues
from sidecar.problems import as_warnings
from sidecar.record import Record


class CasesParams(Record):
    base: Annotated[str | None, doc("Also say, in Markdown, what has changed since this git revision.")] = None
    junit: Annotated[str | None, doc("Also write the results to this file, as JUnit XML.")] = None


class Tested(Record):
    cases: list[CaseResult]
    semantic: Annotated[bool, doc("Whether the embedding model was used.")]
    failed: bool
    warnings: list[str]
    markdown: str | None = None


def run(service: Service, params: CasesParams, caller: Caller) -> Tested:
    """Run the cases in sidecar.tests.toml. Nothing is recorded, and the command exits 1 if one fails."""
    tested = _workspace(service.config)
    listed = cases.read(tested.root)
    if not listed.case and not params.base:
        message = f"{tested.root / cases.FILE_NAME} has no case."
        raise Refusal("not_found", message, "Add one: sidecar explain --add-test PROMPT")
    warnings = [
        f"Case {number} expects nothing, so it cannot fail. Give it `deliver`, `lead`, `withhold` or `silent`."
        for number, case in enumerate(listed.case, 1)
        if not case.named_refs and not case.silent
    ]
    with _isolated_service(service.config, tested, listed, warnings, caller) as isolated:
        results = _run_cases(isolated, listed, caller)
        is_semantic = isolated.library.semantic.has_model()
        warnings += [f"There is no note {ref}." for ref in _unknown_refs(isolated, listed)]
        versions = _note_versions(isolated) if params.base else {}
    failed = any(result.failures for result in results)
    report = Tested(cases=results, semantic=is_semantic, failed=failed, warnings=warnings)
    if params.junit:
        files.replace(service.config.path(params.junit), reports.junit(results))
    if not params.base:
        return report
    old_results, old_versions = _run_at_commit(service.config, params.base, listed, warnings, caller)
    comparison = reports.comparison(old_results, results, old_versions, versions)
    return replace(report, markdown=f"{comparison}\n\n{summary(report)}")


def add(service: Service, case: Case, caller: Caller) -> Case:
    """Add a case that expects what the workspace's own notes now give it."""
    tested = _workspace(service.config)
    with _isolated_service(service.config, tested, cases.read(tested.root), [], caller) as isolated:
        [result] = _run_cases(isolated, Cases(case=(case,)), caller)
    expecting = replace(case, deliver=tuple(result.delivered), silent=not result.delivered)
    cases.append(tested.root, expecting)
    return expecting


def summary(result: Tested) -> str:
    """Return the sentence that says how many cases pass, and whether the model was used."""
    passed = sum(not case.failures for case in result.cases)
    mode = "with the model" if result.semantic else "by words alone, without the model"
    return f"{passed} of {len(result.cases)} cases pass, {mode}."


def _workspace(config: Config) -> Workspace:
    if not config.workspace:
        raise Refusal("not_found", "There is no sidecar.toml here.", "Make one with: sidecar init")
    return config.workspace


@contextmanager
def _isolated_service(
    config: Config, tested: Workspace, listed: Cases, warnings: list[str], caller: Caller
) -> Iterator[Service]:
    """Yield a service that has the workspace as a new teammate would, with an empty state.

    It reaches no prompt, so it needs no trust.
    """
    try:
        settings = load.as_asked(config, tested)
    except load.BadSettings as error:
        raise Refusal("refused", str(error)) from None
    bundles = _testable_bundles(config, tested, settings.bundles, warnings)
    if listed.mode:
        uses_model = listed.mode == "model"
    else:
        uses_model = config.settings.semantic.enabled and settings.semantic.enabled
    semantic = Semantic(enabled=uses_model, model=config.settings.semantic.model)
    settings = replace(settings, bundles=bundles, semantic=semantic)
    with tempfile.TemporaryDirectory(prefix="sidecar-") as scratch:
        places = replace(config.places, data=Path(scratch))
        isolated = Service(Config(tested.root, places, config.environ, settings, tested, trusted=True))
        library = isolated.library
        try:
            if not library.semantic.embeddings() and listed.mode == "model":
                raise Refusal("refused", f"{cases.FILE_NAME} requires the model.", "Run: sidecar model pull")
            library.refresh(caller)
            library.semantic.embed(library.snapshots(), caller)
            if tested is config.workspace:  # the problems of an earlier commit are past mending
                warnings += as_warnings(isolated.problems() + library.problems())
            yield isolated
        finally:
            isolated.state.close()


def _testable_bundles(
    config: Config, tested: Workspace, asked: dict[str, BundleSettings], warnings: list[str]
) -> dict[str, BundleSettings]:
    """Return the bundles that come from git, lie inside the workspace, or are trusted. Warn of the others."""
    trusted_paths = {bundle.path for bundle in config.settings.bundles.values()}
    testable = {}
    for name, bundle in asked.items():
        _fetch_if_missing(config, tested, name, bundle)
        if bundle.git or Path(bundle.path).is_relative_to(tested.root) or bundle.path in trusted_paths:
            testable[name] = bundle
        else:
            warnings.append(f"The bundle {name} is left out, since it lies outside the workspace and is not trusted.")
    return testable


def _fetch_if_missing(config: Config, tested: Workspace, name: str, bundle: BundleSettings) -> None:
    """Check out a git bundle's pinned revision if it is not here yet. That needs trust, since it uses the network."""
    if not bundle.git or not bundle.rev or (config.places.checkouts(bundle.git) / bundle.rev).exists():
        return
    is_trusted_source = any(trusted.git == bundle.git for trusted in config.settings.bundles.values())
    awaits_trust = tested is config.workspace and config.trust_warning
    if not is_trusted_source or awaits_trust:
        raise Refusal("refused", f"The bundle {name} must be fetched, which needs trust.", "Run: sidecar trust")
    checkouts.check_out(config, bundle.git, bundle.rev)


def _run_cases(service: Service, listed: Cases, caller: Caller) -> list[CaseResult]:
    return [running.run(service.pipeline, case, service.settings.bundles, caller) for case in listed.case]


def _unknown_refs(service: Service, listed: Cases) -> list[str]:
    """Return the refs that the cases name and that mean no note."""
    known = [snapshot.bundle.ref(path) for snapshot in service.library.snapshots() for path in snapshot.notes]
    named = dict.fromkeys(ref for case in listed.case for ref in case.named_refs)
    return [written for written in named if not any(running.is_ref(written, ref) for ref in known)]


def _note_versions(service: Service) -> dict[str, object]:
    """Return, by ref, a value that changes whenever the note or its entry in the cue file does."""
    return {
        snapshot.bundle.ref(path): (_text_hash(snapshot.bundle.read(path)), entry.cue_entry_key)
        for snapshot in service.library.snapshots()
        for path, entry in snapshot.notes.items()
    }


def _text_hash(data: bytes | None) -> int:
    """Return a hash that ignores the kind of line ends, since git may store others than it checks out."""
    return hash((data or b"").replace(b"\r\n", b"\n"))


def _bears_on_delivery(path: str) -> bool:
    return checkouts.is_part_of_a_bundle(path) or filed_cues.is_cue_file(path) or path.endswith(workspace.FILE_NAME)


def _run_at_commit(
    config: Config, base: str, listed: Cases, warnings: list[str], caller: Caller
) -> tuple[list[CaseResult], dict[str, object]]:
    """Return the results of today's cases against the notes of an earlier commit, and the versions of those notes."""
    checkout = git.checkout_of(config.root)
    repository = Repository(checkout or config.root, config.environ)
    commit = repository.commit(base) if checkout else None
    if not checkout or not commit:
        raise Refusal("not_found", f"Git has no commit {base} here.", "A shallow clone must fetch it first.")
    with tempfile.TemporaryDirectory(prefix="sidecar-") as scratch:
        top = Path(scratch).resolve()
        repository.extract(commit, top, _bears_on_delivery)
        root = top / config.root.relative_to(checkout)
        old = Workspace(root, files.read_if_present(root / workspace.FILE_NAME) or b"")
        with _isolated_service(config, old, listed, warnings, caller) as isolated:
            return _run_cases(isolated, listed, caller), _note_versions(isolated)
