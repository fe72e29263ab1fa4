"""The method that runs a workspace's tests for memory, on that workspace's own bundles and nothing personal."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

from msgspec.structs import replace

from sidecar import files, text
from sidecar.api.params import doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import git, load, workspace
from sidecar.config.load import Config
from sidecar.config.repository import Repository
from sidecar.config.settings import Semantic
from sidecar.config.workspace import Workspace
from sidecar.errors import Refusal
from sidecar.memory_tests import cases, running
from sidecar.memory_tests.cases import Case, Cases
from sidecar.memory_tests.running import CaseResult
from sidecar.notes import checkouts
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
    found, warnings = _workspace(service.config), list[str]()
    if not (listed := cases.read(found.root)).case and not params.base:
        raise Refusal(
            "not_found", f"{found.root / cases.FILE_NAME} has no case.", "Add one: sidecar explain --add-test PROMPT"
        )
    for number, each in enumerate(listed.case, 1):
        if not (each.deliver or each.lead or each.withhold or each.silent):
            warnings.append(
                f"Case {number} expects nothing, so it cannot fail. Give it `deliver`, `lead`, `withhold` or `silent`."
            )
    with _alone(service.config, found, listed, warnings, caller) as own:
        outcomes, is_semantic = _outcomes(own, listed, caller), own.library.semantic.has_model()
        refs = [each.bundle.ref(path) for each in own.library.snapshots() for path in each.notes]
        notes = _hashes(own) if params.base else {}
    for ref in dict.fromkeys(ref for each in listed.case for ref in (*each.deliver, *each.lead, *each.withhold)):
        if not any(running.is_ref(ref, each) for each in refs):
            warnings.append(f"There is no note {ref}.")
    result = Tested(outcomes, is_semantic, any(each.failures for each in outcomes), warnings)
    if params.junit:
        files.replace(service.config.path(params.junit), _junit(result))
    if params.base:
        before, old_notes = _at(service.config, params.base, listed, warnings, caller)
        return replace(result, markdown=_markdown(result, before, notes, old_notes))
    return result


def add(service: Service, case: Case, caller: Caller) -> Case:
    """Add a case that expects what the workspace's own notes now give it."""
    found = _workspace(service.config)
    with _alone(service.config, found, cases.read(found.root), [], caller) as own:
        delivered = _outcomes(own, Cases(case=(case,)), caller)[0].delivered
    cases.append(found.root, case := replace(case, deliver=tuple(delivered), silent=not delivered))
    return case


def _workspace(config: Config) -> Workspace:
    if not config.workspace:
        raise Refusal("not_found", "There is no sidecar.toml here.", "Make one with: sidecar init")
    return config.workspace


@contextmanager
def _alone(config: Config, found: Workspace, listed: Cases, warnings: list[str], caller: Caller) -> Iterator[Service]:
    """As a new teammate would have the workspace, with an empty state. It reaches no prompt, so it needs no trust."""
    try:
        settings = load.as_asked(config, found)
    except load.BadSettings as error:
        raise Refusal("refused", str(error)) from None
    trusted, bundles = config.settings.bundles.values(), {}
    for name, each in settings.bundles.items():
        if each.git and each.rev and not (config.places.checkouts(each.git) / each.rev).exists():
            if all(other.git != each.git for other in trusted) or (found is config.workspace and config.trust_warning):
                raise Refusal("refused", f"The bundle {name} must be fetched, which needs trust.", "Run: sidecar trust")
            checkouts.check_out(config, each.git, each.rev)
        if each.git or Path(each.path).is_relative_to(found.root) or any(each.path == other.path for other in trusted):
            bundles[name] = each
        else:
            warnings.append(f"The bundle {name} is left out, since it lies outside the workspace and is not trusted.")
    is_enabled = listed.mode == "model" or (
        not listed.mode and config.settings.semantic.enabled and settings.semantic.enabled
    )
    settings = replace(settings, bundles=bundles, semantic=Semantic(is_enabled, config.settings.semantic.model))
    with tempfile.TemporaryDirectory(prefix="sidecar-") as scratch:
        places = replace(config.places, data=Path(scratch))
        own = Service(Config(found.root, places, config.environ, settings, found, trusted=True))
        try:
            if not own.library.semantic.embeddings() and listed.mode == "model":
                raise Refusal("refused", f"{cases.FILE_NAME} requires the model.", "Run: sidecar model pull")
            own.library.refresh(caller)
            own.library.semantic.embed(own.library.snapshots(), caller)
            if found is config.workspace:  # an earlier commit's are past mending
                warnings += as_warnings(own.problems() + own.library.problems())
            yield own
        finally:
            own.state.close()


def _outcomes(own: Service, listed: Cases, caller: Caller) -> list[CaseResult]:
    return [running.run(own.pipeline, each, own.settings.bundles, caller) for each in listed.case]


def _hashes(own: Service) -> dict[str, object]:
    """Of each note with its cue entry, by ref."""
    snapshots = own.library.snapshots()
    return {
        each.bundle.ref(path): (_text_of(each.bundle.read(path)), entry.cue_entry_key)
        for each in snapshots
        for path, entry in each.notes.items()
    }


def _text_of(data: bytes | None) -> int:
    """Git may store other line ends than it checks out."""
    return hash((data or b"").replace(b"\r\n", b"\n"))


def _at(
    config: Config, base: str, listed: Cases, warnings: list[str], caller: Caller
) -> tuple[list[CaseResult], dict[str, object]]:
    """Today's cases against the notes of an earlier commit."""
    checkout = git.checkout_of(config.root)
    repository = Repository(checkout or config.root, config.environ)
    if not checkout or not (commit := repository.commit(base)):
        raise Refusal("not_found", f"Git has no commit {base} here.", "A shallow clone must fetch it first.")
    names = (workspace.FILE_NAME, workspace.CUE_FILE_NAME)
    with tempfile.TemporaryDirectory(prefix="sidecar-") as scratch:
        top = Path(scratch).resolve()
        repository.extract(commit, top, lambda path: checkouts.is_part_of_a_bundle(path) or path.endswith(names))
        root = top / config.root.relative_to(checkout)
        old = Workspace(root, files.read_if_present(root / workspace.FILE_NAME) or b"")
        with _alone(config, old, listed, warnings, caller) as own:
            return _outcomes(own, listed, caller), _hashes(own)


def _markdown(result: Tested, before: list[CaseResult], notes: dict[str, object], old: dict[str, object]) -> str:
    def code(written: str) -> str:
        """Inside which nothing is markup, not even in a table."""
        return "`" + text.visible(" ".join(written.split())).replace("`", "'").replace("|", "\\|") + "`"

    def listed(refs: list[str]) -> str:
        return ", ".join(map(code, refs)) or "silence"

    changed = [
        f"- {'Added' if ref not in old else 'Changed' if ref in notes else 'Removed'} {code(ref)}"
        for ref in sorted(notes | old)
        if notes.get(ref) != old.get(ref)
    ]
    rows = [
        f"| {code(now.name)} | {listed(then.delivered)} | {listed(now.delivered)} |"
        for then, now in zip(before, result.cases, strict=True)
        if set(then.delivered) != set(now.delivered)
    ]
    failures = [f"- {code(each.name)}: {code(failure)}" for each in result.cases for failure in each.failures]
    table = ["| Case | Before | Now |", "| --- | --- | --- |", *rows] if rows else ["None."]
    lines = [
        "### Notes that changed",
        "",
        *(changed or ["None."]),
        "",
        "### Cases whose deliveries changed",
        "",
        *table,
    ]
    return "\n".join([*lines, *(["", "### Failures", "", *failures] if failures else []), "", summary(result)])


def summary(result: Tested) -> str:
    passed = sum(not each.failures for each in result.cases)
    mode = "with the model" if result.semantic else "by words alone, without the model"
    return f"{passed} of {len(result.cases)} cases pass, {mode}."


def _junit(result: Tested) -> bytes:
    def legal(written: str) -> str:
        return text.visible(written).replace("\ufffe", "").replace("\uffff", "")

    failures = sum(bool(each.failures) for each in result.cases)
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", name="sidecar", tests=str(len(result.cases)), failures=str(failures)
    )
    for each in result.cases:
        case = ElementTree.SubElement(suite, "testcase", classname="sidecar", name=legal(each.name))
        if each.failures:
            ElementTree.SubElement(case, "failure", message=legal(each.failures[0])).text = legal(
                "\n".join(each.failures)
            )
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True))
