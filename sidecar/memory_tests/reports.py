"""The results of the tests for memory as CI shows them: a comparison in Markdown, and JUnit XML."""

from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

from sidecar import text
from sidecar.memory_tests.running import CaseResult


def comparison(
    old_results: list[CaseResult],
    new_results: list[CaseResult],
    old_versions: Mapping[str, object],
    new_versions: Mapping[str, object],
) -> str:
    """Return Markdown that lists the notes and the deliveries that changed between two runs, and the failures.

    The versions hold, by ref, a value that changes whenever the note does.
    """
    sections = {
        "Notes that changed": list(_changed_notes(old_versions, new_versions)) or ["None."],
        "Cases whose deliveries changed": _table_of_changes(old_results, new_results) or ["None."],
        "Failures": [f"- {_code(case.name)}: {_code(failure)}" for case in new_results for failure in case.failures],
    }
    return "\n\n".join(f"### {heading}\n\n" + "\n".join(lines) for heading, lines in sections.items() if lines)


def junit(results: list[CaseResult]) -> bytes:
    """Return the results as a JUnit XML file."""
    failed = sum(bool(result.failures) for result in results)
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="sidecar", tests=str(len(results)), failures=str(failed))
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname="sidecar", name=_legal_in_xml(result.name))
        if result.failures:
            failure = ElementTree.SubElement(case, "failure", message=_legal_in_xml(result.failures[0]))
            failure.text = _legal_in_xml("\n".join(result.failures))
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True))


def _changed_notes(old_versions: Mapping[str, object], new_versions: Mapping[str, object]) -> Iterator[str]:
    for ref in sorted({*old_versions, *new_versions}):
        if ref not in old_versions:
            yield f"- Added {_code(ref)}"
        elif ref not in new_versions:
            yield f"- Removed {_code(ref)}"
        elif old_versions[ref] != new_versions[ref]:
            yield f"- Changed {_code(ref)}"


def _table_of_changes(old_results: list[CaseResult], new_results: list[CaseResult]) -> list[str]:
    """Return the lines of a table of the cases that get other notes than before, or none if there is no such case."""
    rows = [
        f"| {_code(new.name)} | {_delivered(old)} | {_delivered(new)} |"
        for old, new in zip(old_results, new_results, strict=True)
        if set(old.delivered) != set(new.delivered)
    ]
    return ["| Case | Before | Now |", "| --- | --- | --- |", *rows] if rows else []


def _delivered(result: CaseResult) -> str:
    return ", ".join(map(_code, result.delivered)) or "silence"


def _code(written: str) -> str:
    """Return the text as a code span, inside which nothing is markup, not even in a table."""
    one_line = text.visible(" ".join(written.split()))
    escaped = one_line.replace("`", "'").replace("|", "\\|")
    return f"`{escaped}`"


def _legal_in_xml(written: str) -> str:
    return text.visible(written).replace("\ufffe", "").replace("\uffff", "")
