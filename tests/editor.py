"""An editor's side of LSP, over the raw client."""

import re

CAPABILITIES = {
    "textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}}},
    "workspace": {"workspaceEdit": {"documentChanges": True, "resourceOperations": ["rename"]}},
}


class Editor:
    def __init__(self, server, path, text=None, encoding="utf-16"):
        self.server, self.uri, self.version = server, path if isinstance(path, str) else path.as_uri(), 1
        self.text = path.read_bytes().decode() if text is None else text
        self._codec, self._width = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[
            encoding
        ]
        document = {"uri": self.uri, "languageId": "markdown", "version": 1, "text": self.text}
        server.notify("textDocument/didOpen", textDocument=document)

    def span(self, needle):
        start = self.text.index(needle)
        return {"start": self._position(start), "end": self._position(start + len(needle))}

    def replace(self, needle, new):
        self.edit({"range": self.span(needle), "newText": new})

    def edit(self, edit):
        start, end = (
            [self._position(at) for at in range(len(self.text) + 1)].index(edit["range"][side])
            for side in ("start", "end")
        )
        self.text, self.version = self.text[:start] + edit["newText"] + self.text[end:], self.version + 1
        change = {"range": edit["range"], "text": edit["newText"]}
        self.server.notify(
            "textDocument/didChange", textDocument={"uri": self.uri, "version": self.version}, contentChanges=[change]
        )

    def ask(self, feature, after=None, **params):
        position = {"position": self.span(after)["end"]} if after else {}
        return self.server.call(f"textDocument/{feature}", textDocument={"uri": self.uri}, **position, **params)

    def actions(self, range):
        return self.ask("codeAction", range=range, context={"diagnostics": []})

    def diagnostics(self):
        while (published := self.server.notification("textDocument/publishDiagnostics")).get("version") != self.version:
            pass
        return published["diagnostics"]

    def run(self, command):
        return self.server.call("workspace/executeCommand", command=command["command"], arguments=command["arguments"])

    def _position(self, offset):
        lines = re.split(r"\r?\n", self.text[:offset])
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(self._codec)) // self._width}
