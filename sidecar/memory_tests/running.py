"""Running the cases of the tests for memory against the live pipeline."""

from collections.abc import Container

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
    """Each with its evidence."""


def run(pipeline: Pipeline, case: Case, bundles: Container[str], caller: Caller) -> CaseResult:
    """In a fresh session. Only notes of `bundles` count."""
    most_leads = pipeline.context(caller).config.settings.injection.leads if case.lead else 0
    event = Event("prompt", prompt=case.prompt, reply=case.reply, explain=True, leads=most_leads)
    only = None
    if not case.prompt:
        tool = Tool("test", command=case.command, files=(case.file,) if case.file else ())
        event, only = Event("tool.pre", tool=tool, explain=True), "action_inject"
    outcome = pipeline.run(event, caller, record=False, only=only)
    verdicts = [each for each in outcome.verdicts if each.offer.ref.partition("//")[0] in bundles]
    given = [each for each in verdicts if not each.reason]
    failures = [problem.text for problem in outcome.problems if problem.kind == "hook_failed"]
    for ref in case.deliver:
        if not any(is_ref(ref, each.offer.ref) for each in given):
            failures.append(f"{ref} was not delivered: {_why_missed(ref, verdicts)}")
    led_to = {led.lead.ref for led in outcome.leads}
    reached = [verdict.offer.ref for verdict in verdicts if not verdict.reason or verdict.offer.ref in led_to]
    for ref in case.lead:
        if not any(is_ref(ref, reached_ref) for reached_ref in reached):
            failures.append(f"{ref} was neither delivered nor led to: {_why_missed(ref, verdicts)}")
    for each in given:
        if case.silent or any(is_ref(ref, each.offer.ref) for ref in case.withhold):
            failures.append(f"{each.offer.ref} was delivered: {_evidence(each)}")
    return CaseResult(case.name, [each.offer.ref for each in given], failures)


def is_ref(written: str, ref: str) -> bool:
    """A short ref stands for that note in any bundle."""
    parsed, (bundle, _, name) = refs.parse(written), ref.partition("//")
    wanted = refs.name_of(parsed.name) if refs.is_markdown(parsed.name) else parsed.name
    return parsed.bundle in (None, bundle) and text.fold(name) in (text.fold(e) for e, _ in refs.readings(wanted))


def broken_by(library: Library, queue: Queue, proposal: StoredProposal, caller: Caller) -> list[str]:
    """A warning for each case that passes now, and would fail once the proposal is accepted."""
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
            failing = [(case, each) for case in cases if (each := run(after, case, names, caller)).failures]
            broken = [each for case, each in failing if not run(before, case, names, caller).failures]
    except (Refusal, BadSettings) as error:
        return [f"The tests for memory could not be run: {error}"]
    return [f"This would break the case “{each.name}”: {each.failures[0]}" for each in broken]


def _why_missed(ref: str, verdicts: list[Verdict]) -> str:
    near = next((verdict for verdict in verdicts if is_ref(ref, verdict.offer.ref)), None)
    return _evidence(near) if near else "no such note came near"


def _evidence(verdict: Verdict) -> str:
    said = [str(verdict.reason)] if verdict.reason else []
    if found := verdict.offer.evidence:
        said.append(f"by {found.rule}, chance {found.score:.0%} where {found.threshold:.0%} is needed")
        said.append(f"matched {', '.join(found.matched) or 'no word'}")
    return "; ".join(said)
