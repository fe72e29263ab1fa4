"""Finds the view that prints a result, and the check that says whether the result is a failure.

Both are found by the name of the result's class, so that one command need not import every method.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from sidecar.cli.terminal import say_json

Function = TypeVar("Function", bound=Callable[..., object])
_VIEWS: dict[str, Callable[[Any], object]] = {}
_FAILURE_CHECKS: dict[str, Callable[[Any, str], Any]] = {}


def show(result: object) -> None:
    """Print a result with its view, or as JSON if it has none."""
    print_result = _VIEWS.get(type(result).__name__, say_json)
    print_result(result)


def failure(result: object, method: str) -> str | None:
    """Return why this result of `method` should end the command with status 1, or None if it should not."""
    check = _FAILURE_CHECKS.get(type(result).__name__)
    return check(result, method) if check else None


def view(function: Function) -> Function:
    """Register a function as the view of the class that its parameter `result` is annotated with."""
    _VIEWS[_result_class_name(function)] = function
    return function


def failure_check(function: Function) -> Function:
    """Register a function as the failure check of the class that its parameter `result` is annotated with."""
    _FAILURE_CHECKS[_result_class_name(function)] = function
    return function


def _result_class_name(function: Callable[..., object]) -> str:
    annotation: str = function.__annotations__["result"]
    return annotation.rpartition(".")[2]
