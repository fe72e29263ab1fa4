"""The view of a check of instruction files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sidecar.cli.terminal import aside, count, say, table
from sidecar.cli.views.registry import failure_check, view

if TYPE_CHECKING:
    from sidecar.api import instruction_check


@view
def _checked(result: instruction_check.InstructionsChecked) -> None:
    if not result.files:
        aside("There is no instruction file here, such as AGENTS.md or CLAUDE.md.")
        return
    table(
        [[file.path, count(file.chars, "character"), ", ".join(file.at_start) or "on demand"] for file in result.files]
    )
    if result.agents:
        say("\nAt every start", bold=True)
        table([["", cost.agent, f"about {count(cost.approximate_tokens, 'token')}"] for cost in result.agents])
    say("")
    for finding in result.findings:
        say(f"{finding.path}:{finding.line}: {finding.text} [{finding.code}]")
    aside(f"{count(len(result.findings), 'finding')} in {count(len(result.files), 'file')}.")


@failure_check
def _check_failure(result: instruction_check.InstructionsChecked, method: str) -> str | None:
    if not result.findings:
        return None
    return "The instruction files have findings. To keep a line as it is, end it with <!-- sidecar-ignore -->."
