"""Finds the scripts, targets and recipes that an instruction file names and the repository lacks. It runs none."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from sidecar.instructions.dead_paths import works_elsewhere
from sidecar.instructions.findings import Finding
from sidecar.instructions.mentions import Mention
from sidecar.instructions.tree import Tree, folders_above

_MANIFESTS = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile", "JUSTFILE"),
}
_CALL = re.compile(
    r"(?m)(?:^|&&|;)[ \t]*+(?:\$ )?(?:\w++=\S*+ )*+"
    r"(?P<call>(?:(?P<manager>npm|pnpm|yarn|bun) (?:(?:--filter|-F|workspace)[ =]\S++ |-[rw] )*+"
    r"(?P<run>run(?:-script)? )?|(?P<runner>make|just) )"
    r"(?P<name>\w[\w:.-]*+))(?![^\s;])(?P<rest>[^\n&;#]*)"
)
"""A call and its name. With any option but a choice of package, it may be for another project."""
_LOOSE_OPTION = re.compile(r"--if-present|--prefix|--cwd|--dir|\s-[Cf]\b")
_PLACEHOLDER = re.compile(
    r"(?i)sure|foo|bar|x+|target|recipe|command|script|task|name|.*[-_]name|(?:my|your)[-_].*|.*[:.]"
)
_MAKE_RULE = re.compile(r"(?m)^(?!\t)([^#:=\n]+):(?!:?=)")
_MAKE_VALUE = re.compile(r"(?m)^[\w .-]+[:?+]*=(.*)")
_MAKE_INCLUDE = re.compile(r"(?m)^[ ]*[-s]?include[ \t]+(.+)")
_JUST_NAME = re.compile(r"(?m)^(?:alias|mod\??)[ \t]+([\w-]+)|^@?([\w-]++)(?![ \t]*:=)")
_JUST_IMPORT = re.compile(r"(?m)^import\??[ \t]+['\"](.+)['\"]")


class Commands:
    """The names that any of a repository's manifests offer, as globs. A monorepo's file may speak of any package."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def dead_in(self, folder: str, mention: Mention) -> Iterator[Finding]:
        """Yield a finding for each call in a mention whose name no manifest has."""
        if mention.kind not in ("code", "shell") or works_elsewhere(self._tree, mention.text):
            return
        for call in _CALL.finditer(mention.text):
            if _PLACEHOLDER.fullmatch(call["name"]) or _LOOSE_OPTION.search(call["rest"]):
                continue
            is_near = self._is_near(folder, _MANIFESTS.get(call["runner"], ("package.json",)))
            if lack := self._lack(call, is_example=mention.is_example or not is_near):
                yield Finding(
                    code="dead-command",
                    text=f"`{call['call']}`: {lack} `{call['name']}`.",
                    start=mention.start + call.start("call"),
                    end=mention.start + call.end("call"),
                )

    def _is_near(self, folder: str, names: tuple[str, ...]) -> bool:
        """Whether a manifest lies in a folder, above it or just below it. A deeper one may be only a sample's."""
        homes = [posixpath.dirname(path) for name in names for path in self._tree.named(name)]
        own_and_above = [folder, *folders_above(folder)]
        return any(home in own_and_above or posixpath.dirname(home) == folder for home in homes)

    def _lack(self, call: re.Match[str], is_example: bool) -> str | None:
        """Return words for what lacks a call's name, or None if the call may work."""
        name = call["name"]
        if call["manager"]:
            return "package.json has no script" if self._lacks_script(call, is_example) else None
        if is_example and not self._tree.once_held(f"{name}:", *_MANIFESTS[call["runner"]]):
            return None
        if call["runner"] == "just":
            return None if _has(self._recipes, name.partition("::")[0]) else "the justfile has no recipe"
        is_a_file = "." in name or self._tree.named(f"{name}.c")
        return None if is_a_file or _has(self._targets, name) else "the Makefile has no target"

    def _lacks_script(self, call: re.Match[str], is_example: bool) -> bool:
        name = call["name"]
        manager = call["manager"]
        if _has(self._scripts, name) or "." in name or name == "env":
            return False
        runs_only_scripts = bool(call["run"]) and manager in ("npm", "pnpm")
        is_test = name == "test" and manager != "bun"
        if not is_example and (runs_only_scripts or is_test or ":" in name):
            return True
        # `yarn tsc` may be a program, and `pnpm audit` one of the manager's own commands.
        is_managers_own = manager in ("npm", "bun") and not call["run"]
        return not is_managers_own and self._tree.once_held(f'"{name}":', "package.json")

    @cached_property
    def _scripts(self) -> set[str]:
        """The scripts of each package.json, and the packages that it installs, whose programs run alike."""
        names: set[str] = set()
        manifests = self._texts("package.json")
        for written in manifests:
            try:
                manifest = json.loads(written)
                for key in ("scripts", "dependencies", "devDependencies"):
                    names.update(map(str, manifest.get(key) or ()))
            except (ValueError, AttributeError, TypeError, RecursionError):
                return {"*"}
        return names if manifests else {"*"}

    @cached_property
    def _targets(self) -> set[str]:
        makefiles = self._texts(*_MANIFESTS["make"])
        written = "\n".join([*makefiles, *self._texts("*.mk", "*.make", "Makefile.*")]).replace("\\\n", " ")
        included = [name for line in _MAKE_INCLUDE.findall(written) for name in line.split() if ".env" not in name]
        if not makefiles or "$(eval" in written or ".DEFAULT:" in written or not self._has_all(included):
            return {"*"}
        written += "\n".join(["", *self._texts(*map(posixpath.basename, included))])
        targets = " ".join(_MAKE_RULE.findall(written))
        if "$" in targets:
            targets += " " + " ".join(value for value in _MAKE_VALUE.findall(written) if not re.search(r"[%*]", value))
        globs = re.sub(r"\$[({][^)}]*[)}]", "*", targets).split()
        return {glob.replace("%", "*") for glob in globs if glob.strip("*")}

    @cached_property
    def _recipes(self) -> set[str]:
        written = "\n".join(self._texts(*_MANIFESTS["just"], "*.just"))
        if not written or not self._has_all(_JUST_IMPORT.findall(written)):
            return {"*"}
        return {alias or name for alias, name in _JUST_NAME.findall(written)}

    def _has_all(self, included: list[str]) -> bool:
        return all(self._tree.named(posixpath.basename(path)) for path in included)

    def _texts(self, *globs: str) -> list[str]:
        paths = [path for path in self._tree.files if _has(globs, posixpath.basename(path))]
        return [(self._tree.read(path) or "").replace("\r\n", "\n") for path in paths]


def _has(globs: Iterable[str], name: str) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
