"""Checks instruction files against the repository. It writes nothing, and runs nothing that they say."""

from pathlib import Path

from sidecar.instructions import files
from sidecar.instructions.dead_commands import Commands
from sidecar.instructions.dead_paths import dead_paths
from sidecar.instructions.files import InstructionFile
from sidecar.instructions.findings import Finding
from sidecar.instructions.mentions import Reading
from sidecar.instructions.repeats import repeats
from sidecar.instructions.tree import Tree


class Checker:
    """One look at a repository, against which any number of files are checked."""

    def __init__(self, root: Path) -> None:
        self.tree = Tree(root)
        self.files = files.in_tree(self.tree)
        self._commands = Commands(self.tree)

    def findings(self, file: InstructionFile) -> list[Finding]:
        """Return what has rotted in a file, in the order of its text."""
        reading = Reading(file.text)
        found = list(repeats(file, reading, self.files))
        for mention in reading.mentions():
            found += dead_paths(self.tree, file, mention)
            found += self._commands.dead_in(file.folder, mention)
        unsilenced = [finding for finding in found if not reading.is_silenced(finding.start, finding.code)]
        return sorted(unsilenced, key=lambda finding: finding.start)
