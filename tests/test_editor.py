"""The language server's features, and the same checks as `sidecar lint`."""

import pytest

from tests.editor import Editor
from tests.home import refs, write
from tests.test_secrets import TOKEN
from tests.wire import RpcError

NOTE = "The pelican gateway listens on port 7411."
OTHER = "Sourdough bakes in a Dutch oven."


@pytest.fixture
def server(home):
    home.write("ops/gateway.md", f"# Pelican gateway\n\n{NOTE}\n\n## Rollback\n\nAsk first.\n")
    return home.serve()


@pytest.mark.parametrize(
    ("text", "code", "fixed"),
    [
        (f"---\ntitle: x\n{OTHER}", "frontmatter", f"---\ntitle: x\n---\n{OTHER}"),
        (f"{OTHER} [[gatewy#Rollback|it]]", "broken-link", f"{OTHER} [[gateway#Rollback|it]]"),
        (f"{OTHER} See main//ops/gatewy.", "broken-link", f"{OTHER} See main//ops/gateway."),
        (f"---\nxrefs: [ops/gatewy]\n---\n{OTHER}", "broken-link", f"---\nxrefs: [ops/gateway]\n---\n{OTHER}"),
        (f"{OTHER} [it](gone.md)", "broken-link", None),
        (f"{OTHER} {TOKEN}", "secret", f"{OTHER} <redacted>"),
        (f"<<<<<<< a\r\n{OTHER}\r\n=======\r\nNo.\r\n>>>>>>> b\r\n", "merge-conflict", f"{OTHER}\r\n"),
        (f"---\nexpires: 2020-01-01\nid: 1\n---\n{OTHER}", "expired", f"---\nid: 1\n---\n{OTHER}"),
        (f"# Pelican gateway\n{NOTE}\n## Rollback\nAsk first.", "duplicate", None),
        ("Fix the bug.", "too-generic", None),
        (f"---\nsources: [../main]\n---\n{OTHER}", "source-outside", None),
    ],
)
def test_each_check_runs_on_the_unsaved_buffer_and_in_lint(home, server, text, code, fixed):
    editor = Editor(server, home.bundle / "new.md", text)
    (diagnostic,) = editor.diagnostics()
    assert diagnostic["code"] == code
    fixes = editor.actions(diagnostic["range"])
    assert bool(fixes) == bool(fixed)
    if fixed:
        editor.edit(*fixes[0]["edit"]["changes"][editor.uri])
        assert (editor.text, editor.diagnostics()) == (fixed, [])
    home.write("new.md", text)
    (problem,) = home.json("lint", "new", status=int(code != "too-generic"))["problems"]
    assert (problem["code"], problem["line"]) == (code, diagnostic["range"]["start"]["line"] + 1)


def test_sound_links_and_code_are_left_alone(home, server):
    links = (
        "[[Pelican gateway]] [a](ops/gateway.md#x) [b](https://a.example/b.md) ![[x.png]] a//b `[[x]]`\n```\n[[y]]\n```"
    )
    links += "\n\n- Step\n\n    ````sh\n    ```\n    [[z]]\n    ````\n\nif [[ -f x ]]\n\n    a[[1]]\n"
    assert Editor(server, home.bundle / "new.md", f"{OTHER} {links}").diagnostics() == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_positions_are_in_the_agreed_encoding(home, encoding):
    server = home.serve(capabilities={"general": {"positionEncodings": [encoding]}})
    editor = Editor(server, home.bundle / "new.md", f"{OTHER}\f\u2028\n部署 😀 [[x]] 😀 here", encoding)
    editor.replace("[[x]]", "雪 [[missing]]")
    assert [each["range"] for each in editor.diagnostics()] == [editor.span("missing")]


def test_a_link_is_mended_when_its_note_appears(home, server):
    editor = Editor(server, home.bundle / "new.md", f"{OTHER} [[later]]")
    assert editor.diagnostics()
    home.write("later.md", "Here.")
    assert editor.diagnostics() == []


def test_diagnostics_that_have_not_changed_are_not_sent_again(home, server):
    editor = Editor(server, home.bundle / "new.md", f"{OTHER} [[later]]")
    assert editor.diagnostics()
    home.write("unrelated.md", "Bake the sourdough for forty minutes.")
    server.call("index/sync")
    with pytest.raises(TimeoutError):
        server.notification("textDocument/publishDiagnostics", wait=1.5)


def test_markdown_outside_the_bundles_meets_silence(home, server):
    outside = Editor(server, write(home.cwd / "README.md", f"[[gateway]] [[missing]] {TOKEN}"))
    assert not any(outside.ask(feature, "[[gate") for feature in ("hover", "definition", "completion", "codeLens"))
    assert outside.actions(outside.span("[[missing]]")) == []
    Editor(server, home.bundle / "new.md", OTHER)
    assert server.notification("textDocument/publishDiagnostics")["uri"].endswith("new.md")


@pytest.mark.parametrize(
    ("text", "inserted"),
    [
        ("See [[gate", "ops/gateway"),
        ("See main//o", "main//ops/gateway"),
        ("---\nxrefs:\n- pel", "ops/gateway"),
        ("---\nexp", "expires: "),
    ],
)
def test_refs_and_keys_complete(home, server, text, inserted):
    (item,) = Editor(server, home.bundle / "new.md", text).ask("completion", text)["items"]
    assert item["textEdit"]["newText"] == inserted


def test_definition_references_symbols_and_hover(home, server):
    editor = Editor(server, home.write("a.md", "First.\n\n😀 See [[gateway#rollback]] and main//ops/gateway"))
    server.call("context/inject", prompt="pelican gateway port")
    server.call("feedback/record", ref="ops/gateway", signal="negative", reason="It moved.")
    server.call("index/sync")
    target = editor.ask("definition", "[[gate")
    assert (target["uri"], target["range"]["start"]["line"]) == ((home.bundle / "ops/gateway.md").as_uri(), 4)
    found = Editor(server, home.bundle / "ops/gateway.md").ask(
        "references", "# P", context={"includeDeclaration": False}
    )
    assert [each["range"] for each in found] == [editor.span("gateway#rollback"), editor.span("main//ops/gateway")]
    assert [each["name"] for each in server.call("workspace/symbol", query="PELIC")] == ["Pelican gateway"]
    hover = editor.ask("hover", "[[gate")["contents"]
    assert hover["kind"] == "plaintext"
    assert "Can be delivered.\nDeliveries: 1. Feedback: 0 positive, 1 negative.\n- It moved." in hover["value"]


def test_lenses_decide_a_proposal_but_never_over_unsaved_edits(home, server):
    path = home.write("a.md", OTHER)
    id = server.call("proposal/create", kind="update", ref="a", content="Rye bakes longer.")["id"]
    editor = Editor(server, path)
    show, accept, reject = (lens["command"] for lens in editor.ask("codeLens"))
    assert [each["command"] for each in editor.actions(editor.span("Sour"))] == [show, accept, reject]
    assert "+Rye bakes longer." in editor.run(show)["text"]
    editor.replace("Dutch", "brick")
    with pytest.raises(RpcError, match="unsaved edits"):
        editor.run(accept)
    assert server.refusal("proposal/accept", id=id).data["kind"] == "conflict"
    editor.replace("brick", "Dutch")
    editor.run(accept)
    assert (path.read_text(), editor.ask("codeLens")) == ("Rye bakes longer.", [])
    assert server.call("proposal/revert", id=id)["status"] == "reverted"
    assert server.refusal("workspace/executeCommand", command="sidecar.accept", arguments=[7]).code == -32602


def test_a_selection_becomes_a_note_that_its_source_file_lists(home, server):
    source = Editor(server, write(home.cwd / "src/retry.py", "x = 1\nBACKOFF = 7  # seconds, ```\n"))
    (action,) = source.actions(source.span("BACKOFF = 7  # seconds, ```"))
    written = source.run(action["command"])
    assert "````py\nBACKOFF = 7" in server.call("knowledge/show", ref=written["ref"])["content"]
    (lens,) = source.ask("codeLens")
    assert (lens["command"]["title"], lens["command"]["arguments"]) == (
        "Note: From src/retry.py",
        [f"file://{written['path']}"],
    )


@pytest.mark.parametrize(
    "change", [lambda path: path.write_text("PORT = 7412\n"), lambda path: path.unlink()], ids=["changed", "gone"]
)
def test_a_note_knows_when_its_source_has_changed_and_can_be_called_still_true(home, change):
    source, server = write(home.cwd / "src/port.py", "PORT = 7411\n"), home.serve()
    server.call("knowledge/remember", text=NOTE, name="port", sources=["./src/port.py"])
    editor = Editor(server, home.bundle / "memories/port.md")
    assert editor.diagnostics() == []

    def is_marked():
        server.call("index/sync")
        result = server.call("context/inject", prompt="pelican gateway port")
        assert (refs(result["delivered"]), "Hashes" in result["text"]) == (["main//memories/port"], False)
        return "Possibly out of date: src/port.py" in result["text"]

    source.write_bytes(b"PORT = 7411\r\n")
    assert not is_marked()
    change(source)
    assert is_marked()
    assert server.call("improve/run", dryRun=True)["planned"] == ["main//memories/port"]
    (diagnostic,) = editor.diagnostics()
    editor.edit(*editor.actions(diagnostic["range"])[0]["edit"]["changes"][editor.uri])
    home.write("memories/port.md", editor.text)
    assert (editor.diagnostics(), is_marked()) == ([], False)


def test_a_proposal_s_diff_shows_the_hashes_and_no_source_lies_outside(home, server):
    write(home.cwd / "a.py", "x")
    (home.cwd / "link").symlink_to(home.bundle)
    id = server.call("proposal/create", kind="create", ref="a", content=f"---\nsources: [a.py]\n---\n{OTHER}")["id"]
    assert "+sourceHashes:\n+  a.py: " in server.call("proposal/diff", id=id)["text"]
    for outside in ("../main/ops/gateway.md", str(home.settings), "link/ops/gateway.md"):
        assert "outside" in server.refusal("knowledge/remember", text=OTHER, sources=[outside]).message
        content = f"---\nsources: [{outside}]\n---\n{OTHER}"
        assert "outside" in server.refusal("proposal/create", kind="create", ref="b", content=content).message


def test_a_personal_note_s_sources_are_checked_only_in_their_own_project(home):
    source = write(home.cwd / "port.py", "PORT = 7411")
    home.run("remember", NOTE, "--source", "port.py")
    source.unlink()
    home.run("lint", status=1)
    home.run("lint", cwd=write(home.root / "other/port.py", "other").parent)
