"""Finds the scripts, targets and recipes that an instruction file names and the repository lacks. It runs none."""

import posixpath
import re
from collections.abc import Iterator

from sidecar.instructions.dead_paths import works_elsewhere
from sidecar.instructions.findings import Finding
from sidecar.instructions.manifests import FILE_NAMES, Manifests
from sidecar.instructions.mentions import Mention
from sidecar.instructions.tree import Tree, folders_above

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


class Commands:
    """Judges calls such as `npm run e2e` and `make lint` against a repository's manifests."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._manifests = Manifests(tree)

    def dead_in(self, folder: str, mention: Mention) -> Iterator[Finding]:
        """Yield a finding for each call in a mention whose name no manifest has."""
        if mention.kind not in ("code", "shell") or works_elsewhere(self._tree, mention.text):
            return
        for call in _CALL.finditer(mention.text):
            if _PLACEHOLDER.fullmatch(call["name"]) or _LOOSE_OPTION.search(call["rest"]):
                continue
            is_near = self._is_near(folder, FILE_NAMES.get(call["runner"], ("package.json",)))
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
        if is_example and not self._tree.once_held(f"{name}:", *FILE_NAMES[call["runner"]]):
            return None
        if call["runner"] == "just":
            recipe_or_module = name.partition("::")[0]
            return None if self._manifests.may_have_recipe(recipe_or_module) else "the justfile has no recipe"
        is_a_file = "." in name or self._tree.named(f"{name}.c")  # make has built-in rules for files
        return None if is_a_file or self._manifests.may_have_target(name) else "the Makefile has no target"

    def _lacks_script(self, call: re.Match[str], is_example: bool) -> bool:
        """Whether a package manager's call can only mean a script, and no package.json has it."""
        name = call["name"]
        manager = call["manager"]
        if self._manifests.may_have_script(name) or "." in name or name == "env":
            return False
        runs_only_scripts = bool(call["run"]) and manager in ("npm", "pnpm")
        is_test = name == "test" and manager != "bun"
        if not is_example and (runs_only_scripts or is_test or ":" in name):
            return True
        # `yarn tsc` may be a program, and `pnpm audit` one of the manager's own commands.
        is_managers_own = manager in ("npm", "bun") and not call["run"]
        return not is_managers_own and self._tree.once_held(f'"{name}":', "package.json")
