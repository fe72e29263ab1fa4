import ast
from pathlib import Path

import pytest

import sidecar
from sidecar.api.table import METHODS

HANDLERS = {f"sidecar.api.{method.implementation}" for method in METHODS.values()}


def handlers_called(source):
    """Return the methods' handlers that some source calls directly."""
    nodes = list(ast.walk(ast.parse(source)))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    origins = {alias.asname or alias.name: f"{node.module}.{alias.name}" for node in imports for alias in node.names}
    called = set()
    for node in nodes:
        if isinstance(node, ast.Call):
            first, dot, rest = ast.unparse(node.func).partition(".")
            called.add(origins.get(first, first) + dot + rest)
    return called & HANDLERS


def test_a_direct_call_of_a_handler_is_noticed():
    assert handlers_called("from sidecar.api import notes\nnotes.show(a, b, c)") == {"sidecar.api.notes.show"}


@pytest.mark.parametrize("door", ["cli", "mcp", "lsp", "agents"])
def test_a_door_calls_a_method_only_through_its_row(door):
    files = (Path(sidecar.__file__).parent / door).rglob("*.py")
    called = {file.name: handlers_called(file.read_text("utf-8")) for file in files}
    assert {name: handlers for name, handlers in called.items() if handlers} == {}
