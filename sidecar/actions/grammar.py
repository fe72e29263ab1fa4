"""tree-sitter's Bash grammar, loaded without the Python part of its package.

That part imports `importlib.resources` for queries that we never use, which would be a third of a guarded call's time.
"""

import sys
from importlib.machinery import PathFinder

from tree_sitter import Language


def _load() -> Language:
    package = PathFinder.find_spec("tree_sitter_bash", sys.path)
    folders = package.submodule_search_locations if package else None
    spec = PathFinder.find_spec("tree_sitter_bash._binding", folders or [])
    binding = spec.loader.create_module(spec) if spec and spec.loader else None
    if not (spec and spec.loader and binding):
        raise ImportError("The package tree-sitter-bash is missing, or has no compiled grammar.")
    spec.loader.exec_module(binding)
    return Language(binding.language())


BASH = _load()
