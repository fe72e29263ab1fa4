"""The scripts, targets and recipes that a repository's package.json files, Makefiles and justfiles offer."""

import json
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from sidecar.instructions.tree import Tree

FILE_NAMES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile", "JUSTFILE"),
}
"""The names that each runner's manifest may have."""
_ANY_NAME = frozenset({"*"})
"""The answer where there is no manifest, or where not all of one can be read, so that nothing is reported."""
_MAKE_RULE = re.compile(r"(?m)^(?!\t)([^#:=\n]+):(?!:?=)")
_MAKE_VALUE = re.compile(r"(?m)^[\w .-]+[:?+]*=(.*)")
_MAKE_INCLUDE = re.compile(r"(?m)^[ ]*[-s]?include[ \t]+(.+)")
_JUST_NAME = re.compile(r"(?m)^(?:alias|mod\??)[ \t]+([\w-]+)|^@?([\w-]++)(?![ \t]*:=)")
_JUST_IMPORT = re.compile(r"(?m)^import\??[ \t]+['\"](.+)['\"]")
_MAKE_VARIABLE = re.compile(r"\$[({][^)}]*[)}]")


class Manifests:
    """All of a repository's manifests taken together, since a monorepo's instructions may speak of any package."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def may_have_script(self, name: str) -> bool:
        return _matches_any(self._scripts, name)

    def may_have_target(self, name: str) -> bool:
        return _matches_any(self._targets, name)

    def may_have_recipe(self, name: str) -> bool:
        return _matches_any(self._recipes, name)

    @cached_property
    def _scripts(self) -> Iterable[str]:
        """The scripts of each package.json, and the packages that it installs, whose programs run alike."""
        names: set[str] = set()
        manifests = self._texts("package.json")
        for written in manifests:
            try:
                manifest = json.loads(written)
                for key in ("scripts", "dependencies", "devDependencies"):
                    names.update(map(str, manifest.get(key) or ()))
            except (ValueError, AttributeError, TypeError, RecursionError):
                return _ANY_NAME
        return names if manifests else _ANY_NAME

    @cached_property
    def _targets(self) -> Iterable[str]:
        """The targets of the Makefiles, as globs. A variable or a `%` in one stands for any text."""
        makefiles = self._texts(*FILE_NAMES["make"])
        fragments = self._texts("*.mk", "*.make", "Makefile.*")
        written = "\n".join([*makefiles, *fragments]).replace("\\\n", " ")
        included = [name for line in _MAKE_INCLUDE.findall(written) for name in line.split() if ".env" not in name]
        makes_up_targets = "$(eval" in written or ".DEFAULT:" in written
        if not makefiles or makes_up_targets or not self._has_all(included):
            return _ANY_NAME
        written = "\n".join([written, *self._texts(*map(posixpath.basename, included))])
        targets = " ".join(_MAKE_RULE.findall(written))
        if "$" in targets:  # any variable's value may then be a target
            values = [value for value in _MAKE_VALUE.findall(written) if not re.search(r"[%*]", value)]
            targets = " ".join([targets, *values])
        globs = _MAKE_VARIABLE.sub("*", targets).split()
        return {glob.replace("%", "*") for glob in globs if glob.strip("*")}

    @cached_property
    def _recipes(self) -> Iterable[str]:
        """The recipes, aliases and modules of the justfiles."""
        written = "\n".join(self._texts(*FILE_NAMES["just"], "*.just"))
        if not written or not self._has_all(_JUST_IMPORT.findall(written)):
            return _ANY_NAME
        return {alias or name for alias, name in _JUST_NAME.findall(written)}

    def _has_all(self, included: list[str]) -> bool:
        """Whether the repository has a file with the name of each of these paths, in any folder."""
        return all(self._tree.named(posixpath.basename(path)) for path in included)

    def _texts(self, *globs: str) -> list[str]:
        """Return the text of each file whose name matches one of the globs."""
        paths = [path for path in self._tree.files if _matches_any(globs, posixpath.basename(path))]
        return [(self._tree.read(path) or "").replace("\r\n", "\n") for path in paths]


def _matches_any(globs: Iterable[str], name: str) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
