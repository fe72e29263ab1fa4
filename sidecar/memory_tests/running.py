"""Running the cases of the tests for memory against the live pipeline."""

from collections.abc import Container, Iterator

from sidecar import text
from sidecar.caller import Caller
from sidecar.config.load import BadSettings, parse_toml
from sidecar.errors import Refusal
from sidecar.hooks.hook import Event, Tool
from sidecar.hooks.pipeline import Pipeline
from sidecar.hooks.selection import Verdict
from sidecar.memory_tests.cases import Case, read
from sidecar.notes import refs
from sidecar.recall.library import Library
from sidecar.record import Record, published_as
from sidecar.review.queue import Queue
from sidecar.state.queue import StoredProposal


@published_as("Outcome")
class CaseResult(Record):
    name: str
    delivered: list[str]
    failures: list[str]
    """A sentence for each failure, with its evidence."""


def run(pipeline: Pipeline, case: Case, bundles: Container[str], caller: Caller) -> CaseResult:
    """Return how a case fares in a fresh session. Only notes of `bundles` count, and nothing is recorded."""
    if case.prompt:
        most_leads = pipeline.context(caller).config.settings.injection.leads if case.lead else 0
        event = Event("prompt", prompt=case.prompt, reply=case.reply, explain=True, leads=most_leads)
        outcome = pipeline.run(event, caller, record=False)
    else:
        tool = Tool("test", command=case.command, files=(case.file,) if case.file else ())
        outcome = pipeline.run(Event("tool.pre", tool=tool, explain=True), caller, record=False, only="action_inject")
    verdicts = [verdict for verdict in outcome.verdicts if verdict.offer.ref.partition("//")[0] in bundles]
    led_to = {led.lead.ref for led in outcome.leads}
    failures = [problem.text for problem in outcome.problems if problem.kind == "hook_failed"]
    failures += _unmet_expectations(case, verdicts, led_to)
    delivered = [verdict.offer.ref for verdict in verdicts if verdict.is_delivered]
    return CaseResult(name=case.name, delivered=delivered, failures=failures)


def _unmet_expectations(case: Case, verdicts: list[Verdict], led_to: set[str]) -> Iterator[str]:
    """Yield a sentence, with its evidence, for each thing that the case expects and did not get."""
    delivered = [verdict for verdict in verdicts if verdict.is_delivered]
    reached = [verdict for verdict in verdicts if verdict.is_delivered or verdict.offer.ref in led_to]
    for ref in case.deliver:
        if not _verdict_on(ref, delivered):
            yield f"{ref} was not delivered: {_why_missed(ref, verdicts)}"
    for ref in case.lead:
        if not _verdict_on(ref, reached):
            yield f"{ref} was neither delivered nor led to: {_why_missed(ref, verdicts)}"
    for verdict in delivered:
        if case.silent or any(is_ref(ref, verdict.offer.ref) for ref in case.withhold):
            yield f"{verdict.offer.ref} was delivered: {_evidence(verdict)}"


def is_ref(written: str, ref: str) -> bool:
    """Whether a ref as a case writes it means the note at `ref`. A short ref stands for that note in any bundle."""
    parsed = refs.parse(written)
    bundle, _, name = ref.partition("//")
    if parsed.bundle not in (None, bundle):
        return False
    wanted = refs.name_of(parsed.name) if refs.is_markdown(parsed.name) else parsed.name
    return any(text.fold(reading) == text.fold(name) for reading, _ in refs.readings(wanted))


def broken_by(library: Library, queue: Queue, proposal: StoredProposal, caller: Caller) -> list[str]:
    """Return a warning for each case that passes now, and would fail once the proposal is accepted."""
    config = library.config
    if not config.workspace or proposal.status != "pending":
        return []
    try:
        cases = read(config.root).case
        names = parse_toml(config.workspace.content, "").get("bundles", {})
        if not cases or queue.bundle_of(proposal).name not in names:
            return []
        from sidecar.learn import replay

        with replay.pipelines(library, queue, proposal) as (before, after):
            results = [(case, run(after, case, names, caller)) for case in cases]
            failing = [(case, result) for case, result in results if result.failures]
            broken = [result for case, result in failing if not run(before, case, names, caller).failures]
    except (Refusal, BadSettings) as error:
        return [f"The tests for memory could not be run: {error}"]
    return [f"This would break the case “{result.name}”: {result.failures[0]}" for result in broken]


def _verdict_on(written: str, verdicts: list[Verdict]) -> Verdict | None:
    return next((verdict for verdict in verdicts if is_ref(written, verdict.offer.ref)), None)


def _why_missed(written: str, verdicts: list[Verdict]) -> str:
    verdict = _verdict_on(written, verdicts)
    return _evidence(verdict) if verdict else "no such note came near"


def _evidence(verdict: Verdict) -> str:
    parts = [str(verdict.reason)] if verdict.reason else []
    if found := verdict.offer.evidence:
        parts.append(f"by {found.rule}, chance {found.score:.0%} where {found.threshold:.0%} is needed")
        parts.append(f"matched {', '.join(found.matched) or 'no word'}")
    return "; ".join(parts)
