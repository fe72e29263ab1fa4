"""The method that checks agents' instruction files."""

from typing import Annotated

from sidecar.api.params import doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.instructions import files
from sidecar.instructions.check import Checker
from sidecar.instructions.findings import Code
from sidecar.instructions.loaders import LOADERS
from sidecar.record import Record

_CHARS_A_TOKEN = 4


class InstructionsCheckParams(Record):
    paths: Annotated[tuple[str, ...], doc("Only these files or folders, from the workspace's root.")] = ()


class InstructionFileCost(Record):
    path: str
    chars: int
    at_start: Annotated[list[str], doc("The agents that load it at every start in the root.")]


class AgentCost(Record):
    agent: str
    chars: int
    approximate_tokens: int


class InstructionFinding(Record):
    path: str
    line: int
    code: Code
    text: str
    replacement: Annotated[str | None, doc("The path's new name, where git shows a rename.")] = None


class InstructionsChecked(Record):
    files: list[InstructionFileCost]
    agents: Annotated[list[AgentCost], doc("What each agent loads of these files at every start in the root.")]
    findings: list[InstructionFinding]


def check(service: Service, params: InstructionsCheckParams, caller: Caller) -> InstructionsChecked:
    """Find what has rotted in AGENTS.md and its like, and say what they cost. The command exits 1 on a finding."""
    checker = Checker(service.config.root)
    costs = []
    findings = []
    for file in files.chosen(checker.tree, checker.files, params.paths):
        agents = [load.agent for load in file.loads if load.at_start]
        costs.append(InstructionFileCost(path=file.path, chars=len(file.text), at_start=agents))
        findings += [
            InstructionFinding(
                path=file.path,
                line=finding.line_in(file.text),
                code=finding.code,
                text=finding.text,
                replacement=finding.replacement,
            )
            for finding in checker.findings(file)
        ]
    return InstructionsChecked(files=costs, agents=_by_agent(costs), findings=findings)


def _by_agent(costs: list[InstructionFileCost]) -> list[AgentCost]:
    totals = []
    for loader in LOADERS:
        if chars := sum(cost.chars for cost in costs if loader.title in cost.at_start):
            totals.append(AgentCost(agent=loader.title, chars=chars, approximate_tokens=chars // _CHARS_A_TOKEN))
    return totals
