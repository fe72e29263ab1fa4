"""The habits of the source that ruff cannot hold. docs/contributing.md has the rest."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]
SOURCES = sorted(path for folder in ("sidecar", "fitting") for path in (ROOT / folder).rglob("*.py"))


def faults(source):
    nodes = list(ast.walk(ast.parse(source)))
    tests = {id(node.test) for node in nodes if isinstance(node, ast.If | ast.While)}
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Tuple()], value=ast.Tuple()) | ast.Assign(targets=[_, _, *_]):
                yield node.lineno, "Assign one name on a line."
            case ast.NamedExpr() if id(node) not in tests:
                yield node.lineno, "Use := only as the whole test of an if or a while."
            case ast.Name(id="each", ctx=ast.Store()) | ast.arg(arg="each"):
                yield node.lineno, "Name a variable for its thing."
            case (
                ast.Expr(value=ast.IfExp() | ast.BoolOp()) | ast.IfExp(body=ast.IfExp()) | ast.IfExp(orelse=ast.IfExp())
            ):
                yield node.lineno, "Write an if statement."
            case ast.For(iter=ast.IfExp()) | ast.comprehension(iter=ast.IfExp()):
                yield node.iter.lineno, "Write an if statement."


def test_one_thing_happens_on_each_line_of_the_source():
    found = [
        f"{path.relative_to(ROOT)}:{line}: {advice}"
        for path in SOURCES
        for line, advice in faults(path.read_text("utf-8"))
    ]
    assert SOURCES
    assert found == []


@pytest.mark.parametrize(
    "line",
    [
        "a, b = 1, 2",
        "a = b = 1",
        "f(a := 1)",
        "[each for each in a]",
        "f() if a else g()",
        "for a in b if c else (): f()",
    ],
)
def test_a_packed_line_is_found(line):
    assert list(faults(line))


def test_the_architecture_page_has_the_floors_of_the_import_contract_and_names_real_files():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    table = page.partition("## Layers")[2].partition("\n## ")[0]
    floors = [re.findall(r"`(\w+)`", row.split("|")[1]) for row in table.splitlines() if row.startswith("| `")]
    assert floors == [floor.split(" | ") for floor in SETTINGS["importlinter"]["contracts"][0]["layers"]]
    named = re.findall(r"`([\w/]+\.py)`", page)
    assert [name for name in named if not (ROOT / "sidecar" / name).exists()] == []
