"""Reads a shell line with tree-sitter's Bash grammar: the commands that it runs, each in its folder."""

import re
from collections.abc import Sequence

from tree_sitter import Node, Parser

from sidecar.actions.command import Command, path_in
from sidecar.actions.grammar import BASH

_DEEPEST = 5
"""How many scripts within scripts, as of `bash -c`, are read."""
_MOST_RUNNERS = 10
_LONG_SCRIPT = 20_000
"""Past so many characters, here-documents are taken out first. The grammar is slow on their long lines."""
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*\\?(['"]?)([A-Za-z_][\w.-]*)\1""")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_CHAINS = ("list", "pipeline", "negated_command")
"""The grammar gives a redirect to the whole of these, and the shell to their last command."""


class _Shell:
    """Where one shell is. A subshell has its own, so that its `cd` ends with it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._earlier: list[str] = []

    def follow(self, command: Command) -> None:
        """Change the folder if the command does. One that is named by a variable counts as the line's first."""
        name = command.name.lower()
        target = command.arguments[command.operands[0]] if command.operands else "~"
        if name in ("popd", "pop-location") or (name == "cd" and target == "-"):
            self.folder = self._earlier.pop() if self._earlier else self.folder
        elif name in ("cd", "pushd", "set-location", "push-location"):
            self._earlier.append(self.folder)
            folder = path_in(self.folder, target)
            self.folder = "" if re.search(r"[$`]", folder) else folder


class ShellLine:
    """The commands that a shell line runs, and the files that it plainly reads and writes."""

    def __init__(self, line: str) -> None:
        self.commands: list[Command] = []
        self._redirected_to: list[str] = []
        self._documents: dict[str, str] = {}
        """The here-documents that were taken out, by the word that stands for each."""
        self._piped = ""
        """The here-document that the last command passed on, as in `cat <<END | sh`."""
        self._add_script(line, folder="", depth=0)

    def read_files(self) -> list[str]:
        """Return the files that programs such as `cat` are given."""
        return [file for command in self.commands for file in command.read_files()]

    def written_files(self) -> list[str]:
        """Return the files that are redirected to, or that programs such as `cp` write."""
        return [*self._redirected_to, *(file for command in self.commands for file in command.written_files())]

    def _add_script(self, script: str, folder: str, depth: int) -> None:
        pending: list[tuple[Node, _Shell, list[Node]]] = [(self._parse(script), _Shell(folder), [])]
        while pending:
            node, shell, redirects = pending.pop()
            children = node.named_children
            heir = None  # the child that the redirects are for
            if node.type in ("redirected_statement", "command"):
                redirects = [*redirects, *_redirects_of(node)]
            if node.type == "redirected_statement":
                heir = node.child_by_field_name("body")
            elif node.type in _CHAINS and children:
                heir = children[-1]
            if heir is None:
                self._redirected_to += [path_in(shell.folder, file) for file in _output_files(redirects)]
            if node.type == "command":
                self._add_command(node, shell, redirects, depth)
            elif node.type in _SUBSHELLS:
                shell = _Shell(shell.folder)
            pending += [(child, shell, redirects if child == heir else []) for child in reversed(children)]

    def _add_command(self, node: Node, shell: _Shell, redirects: Sequence[Node], depth: int) -> None:
        name = node.child_by_field_name("name")
        if not name:
            return
        words = [name, *node.children_by_field_name("argument")]
        for redirect in redirects:  # in `git push 2>&1 --force`, the grammar gives it the last word
            words += redirect.children_by_field_name("destination")[1:]
            words += redirect.children_by_field_name("argument")
        is_in_pipeline = node.parent is not None and node.parent.type == "pipeline"
        standard_input = self._input_of(redirects) or (self._piped if is_in_pipeline else "")
        command = Command([_word(word) for word in words], shell.folder)
        self._piped = standard_input if command.name == "cat" else ""
        for _ in range(_MOST_RUNNERS):
            self.commands.append(command)
            shell.follow(command)
            script = command.script(standard_input)
            if script and depth < _DEEPEST:
                self._add_script(script, command.folder, depth + 1)
            inner = command.inner()
            if not inner:
                return
            command = inner

    def _input_of(self, redirects: Sequence[Node]) -> str:
        """Return the text of a here-document or a here-string among the redirects."""
        for redirect in redirects:
            for child in redirect.named_children:
                if child.type == "heredoc_body":
                    return _text(child)
                if redirect.type == "herestring_redirect":
                    word = _word(child)
                    return self._documents.get(word, word)
        return ""

    def _parse(self, script: str) -> Node:
        """Return a script's tree. The grammar fails at some here-documents, as in `cat <<END; ls`."""
        if len(script) <= _LONG_SCRIPT:
            tree = _tree_of(script)
            if not (tree.has_error and "<<" in script):
                return tree
        return _tree_of(self._without_documents(script))

    def _without_documents(self, script: str) -> str:
        """Return the script with a here-string of one word in place of each here-document."""
        kept = []
        lines = iter(script.split("\n"))
        last_words = {line.strip() for line in script.split("\n")}
        for line in lines:
            shortened = line
            for start in _HERE_DOCUMENT.finditer(line):
                body = []
                if start[2] in last_words:
                    for later in lines:
                        if later.strip() == start[2]:
                            break
                        body.append(later)
                word = f"here_document_{len(self._documents)}"
                self._documents[word] = "\n".join(body)
                shortened = shortened.replace(start[0], f"<<< {word}", 1)
            kept.append(shortened)
        return "\n".join(kept)


def _tree_of(script: str) -> Node:
    parser = Parser(BASH)  # a new one, since threads may not share one
    return parser.parse(script.encode(errors="replace")).root_node


def _redirects_of(node: Node) -> list[Node]:
    """Return a node's redirects, with those that the grammar puts within a here-document's."""
    own = [child for child in node.named_children if child.type.endswith("_redirect")]
    return [*own, *(inner for redirect in own for inner in redirect.children_by_field_name("redirect"))]


def _output_files(redirects: Sequence[Node]) -> list[str]:
    """Return the files that the redirects write. `2>&1` names none."""
    outputs = [redirect for redirect in redirects if re.match(r"[\d&]*>(?!&\s*[\d-])", _text(redirect))]
    return [_word(file) for output in outputs for file in output.children_by_field_name("destination")[:1]]


def _word(node: Node) -> str:
    """Return a word without its quoting. Variables stay as they are written, and so does a path of Windows."""
    written = _text(node)
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_word, node.children))
    if node.type in ("raw_string", "ansi_c_string"):
        return written.removeprefix("$")[1:-1]
    if node.type == "string":
        return re.sub(r'\\([$`"\\])', r"\1", written[1:-1])
    return re.sub(r"\\([^\w.])", r"\1", written)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
