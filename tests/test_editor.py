"""The language server's features, and the same checks as `sidecar lint`."""

import pytest

from sidecar.notes import note
from tests.editor import CAPABILITIES, Editor
from tests.home import eventually, refs, write
from tests.test_secrets import TOKEN
from tests.wire import RpcError

NOTE = "The pelican gateway listens on port 7411."
OTHER = "Sourdough bakes in a Dutch oven."


@pytest.fixture
def server(home):
    home.write("ops/gateway.md", f"# Pelican gateway\n\n{NOTE}\n\n## Rollback\n\nAsk first.\n")
    home.cwd.joinpath("port.py").write_text("PORT = 7411\n")
    return home.serve(capabilities=CAPABILITIES)


@pytest.mark.parametrize(
    ("text", "code", "fixed"),
    [
        (f"---\ntitle: x\n{OTHER}", "frontmatter", f"---\ntitle: x\n---\n{OTHER}"),
        (f"{OTHER} [[gatewy#Rollback|it]]", "broken-link", f"{OTHER} [[gateway#Rollback|it]]"),
        (f"{OTHER} See main//ops/gatewy.", "broken-link", f"{OTHER} See main//ops/gateway."),
        (f"---\nxrefs: [ops/gatewy]\n---\n{OTHER}", "broken-link", f"---\nxrefs: [ops/gateway]\n---\n{OTHER}"),
        (f"{OTHER} [it](gone.md)", "broken-link", None),
        (f"{OTHER} [it](gatewy.md)", "broken-link", f"{OTHER} [it](ops/gateway.md)"),
        (f"{OTHER} [[gateway#Rolback]]", "broken-link", f"{OTHER} [[gateway#Rollback]]"),
        (f"{OTHER} [it](ops/gateway.md#nope)", "broken-link", None),
        (f"---\ngenre: rul\n---\n{OTHER}", "unknown-genre", f"---\ngenre: rule\n---\n{OTHER}"),
        (f"---\ncommand: bun x\n---\n{OTHER}", "misspelt-key", f"---\ncommands: bun x\n---\n{OTHER}"),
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
    (problem,) = home.json("lint", "new", status=int(code not in ("too-generic", "misspelt-key")))["problems"]
    assert (problem["code"], problem["line"]) == (code, diagnostic["range"]["start"]["line"] + 1)


def test_sound_links_and_code_are_left_alone(home, server):
    links = "[[Pelican gateway]] [a](ops/gateway.md#rollback) [[gateway#^block]]"
    links += " [b](https://a.example/b.md) ![[x.png]] a//b `[[x]]`\n```\n[[y]]\n```"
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
        ("---\nguard: d", "deny"),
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
    source, server = write(home.cwd / "src/port.py", "PORT = 7411\n"), home.serve(capabilities=CAPABILITIES)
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
    (action,) = editor.actions(diagnostic["range"])
    if source.exists():
        editor.edit(*action["edit"]["changes"][editor.uri])
        home.write("memories/port.md", editor.text)
    else:
        server.answer = lambda request: {"title": "Take It Out"}
        editor.run(action["command"])
        editor.replace(editor.text, (home.bundle / "memories/port.md").read_text())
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


def test_a_title_and_a_heading_complete(home, server):
    editor = Editor(server, home.bundle / "new.md", "[[Pelican\n[[gateway#")
    assert editor.ask("completion", "[[Pelican")["items"][0]["filterText"].startswith("Pelican gateway")
    assert [each["label"] for each in editor.ask("completion", "gateway#")["items"]] == ["Pelican gateway", "Rollback"]


def test_hover_and_a_plain_search_show_words_and_not_markup(home, server):
    editor = Editor(server, home.write("a.md", "# Oven\n\n## Steps\n\n- **Preheat** the [oven](x.png)\n- Wait.\n"))
    server.call("index/sync")
    words = "Steps · Preheat the oven · Wait."
    assert editor.ask("hover", "# O")["contents"]["value"].splitlines()[1] == words
    assert server.call("knowledge/search", query="preheat", plain=True)["hits"][0]["snippet"] == words


def test_a_typed_source_is_warned_of_until_its_hash_is_recorded(home, server):
    editor = Editor(server, home.bundle / "new.md", f"---\nsources: [port.py]\n---\n{OTHER}")
    (diagnostic,) = editor.diagnostics()
    assert diagnostic["code"] == "source-unrecorded"
    editor.edit(*editor.actions(diagnostic["range"])[0]["edit"]["changes"][editor.uri])
    assert editor.diagnostics() == []
    write(home.cwd / "port.py", "PORT = 1\n")
    assert [each["code"] for each in editor.diagnostics()] == ["source-changed"]


def changes_until(server, subject):
    """Everything that the server says has changed, up to its first word of `subject`."""
    changed = []
    while subject not in changed:
        changed += server.notification("sidecar/didChange")["changed"]
    return changed


def test_a_client_with_views_is_told_what_has_changed_and_of_settings_only_when_they_have(home):
    write(home.cwd / "port.py", "PORT = 7411\n")
    server = home.serve(capabilities={"experimental": {"sidecarViews": True}})
    changes_until(server, "settings")
    server.call("knowledge/remember", text=NOTE, name="gateway", sources=["port.py"])
    changed = changes_until(server, "sources")
    write(home.cwd / "port.py", "PORT = 1\n")
    changed += changes_until(server, "sources")
    assert server.call("context/inject", prompt="which port does the pelican gateway listen on", limit=0, leads=1)[
        "leads"
    ]
    changed += changes_until(server, "deliveries")
    assert "settings" not in changed
    hover = Editor(server, home.bundle / "memories/gateway.md").ask("hover", "sources")
    assert "Deliveries: 0. Leads: 1." in hover["contents"]["value"]


@pytest.mark.parametrize(
    ("move", "answer", "kept"),
    [
        ("committed", "Use net/ports.py", ["net/ports.py"]),
        ("uncommitted", "Use net/ports.py", ["net/ports.py"]),
        ("uncommitted", "Take It Out", []),
        ("uncommitted", "Cancel", ["port.py"]),
    ],
)
def test_still_true_asks_what_became_of_a_source_that_is_gone(home, server, move, answer, kept):
    lines = "".join(f"PORT_{number} = {number}\n" for number in range(20))
    write(home.cwd / "port.py", lines)
    server.call("knowledge/remember", text=OTHER, name="bread", sources=["port.py"])
    home.git("init")
    home.git("add", ".")
    home.git("commit", "-m", "Add the ports")
    (home.cwd / "port.py").unlink()
    write(home.cwd / "net/ports.py", lines)
    if move == "committed":
        write(home.cwd / "net/ports.py", f"{lines}MORE = 1\n")
        home.git("add", ".")
        home.git("commit", "-m", "Move the ports")
    path = home.bundle / "memories/bread.md"
    editor = Editor(server, path)
    [action] = editor.actions(editor.span("sources"))
    server.answer = lambda request: next(button for button in request["params"]["actions"] if button["title"] == answer)
    editor.run(action["command"])
    assert [source for source, _ in note.parse(path.name, path.read_bytes()).facts.sources] == kept
    assert bool(server.call("knowledge/doubts")["notes"]) == (answer == "Cancel")


def requests_of(server):
    """The list that the server's requests are added to."""
    seen = []
    server.answer = seen.append
    return seen


def test_saving_a_source_has_its_lens_asked_for_again(home):
    server = home.serve(capabilities={"workspace": {"codeLens": {"refreshSupport": True}}})
    source = Editor(server, write(home.cwd / "port.py", "PORT = 7411\n"))
    server.call("knowledge/remember", text=NOTE, sources=["port.py"])
    server.notification("proposal/didChange")
    assert "out of date" not in source.ask("codeLens")[0]["command"]["title"]
    asked = requests_of(server)
    write(home.cwd / "port.py", "PORT = 1\n")
    eventually(lambda: server.call("hook/list") and asked)
    assert asked[0]["method"] == "workspace/codeLens/refresh"
    assert "out of date" in source.ask("codeLens")[0]["command"]["title"]


def test_a_client_without_action_literals_gets_commands(home, server):
    editor = Editor(plain := home.serve(), home.bundle / "new.md", f"{OTHER} [[gatewy]]")
    (command,), asked = editor.actions(editor.span("gatewy")), requests_of(plain)
    editor.run(command)
    editor.edit(*asked[0]["params"]["edit"]["changes"][editor.uri])
    assert editor.text == f"{OTHER} [[gateway]]"
    with pytest.raises(RpcError, match="has changed"):
        editor.run(command)


def test_a_draft_is_checked_and_completed_as_its_note(home, server):
    id = server.call("proposal/create", kind="create", ref="a", content=OTHER)["id"]
    editor = Editor(server, f"sidecar-draft:/a.md?{id}%2Fafter", f"{OTHER} [[gone]] [[Peli")
    assert [each["code"] for each in editor.diagnostics()] == ["broken-link"]
    assert editor.ask("completion", "[[Peli")["items"][0]["label"] == "ops/gateway"


def test_each_workspace_folder_is_served_with_its_own_bundles(home):
    folders = {}
    for name in ("one", "two", "three"):
        root = write(home.root / name / "sidecar.toml", '[bundles.project]\npath = "kb"\n').parent
        write(root / f"kb/{name}.md", f"The {name} gateway.\n")
        home.run("trust", "--yes", cwd=root)
        folders[name] = {"uri": root.as_uri(), "name": name}
    server = home.spawn()
    server.call("initialize", capabilities={}, workspaceFolders=[folders["one"], folders["two"]])
    server.notify("workspace/didChangeWorkspaceFolders", event={"added": [folders["three"]], "removed": []})
    for name, folder in folders.items():
        server.call("index/sync", workspaceFolder=folder["uri"])
        editor = Editor(server, home.root / name / "kb/new.md", "[[")
        assert [each["label"] for each in editor.ask("completion", "[[")["items"]] == [name]
    uri = folders["two"]["uri"]
    id = server.call("proposal/create", kind="create", ref="project//a", content=OTHER, workspaceFolder=uri)["id"]
    assert server.notification("proposal/didChange") == {"pending": 1, "workspaceFolder": uri}
    assert server.call("proposal/list")["proposals"] == []
    server.call("workspace/executeCommand", command="sidecar.accept", arguments=[id])
    assert (home.root / "two/kb/a.md").read_text() == OTHER
    server.notify("workspace/didChangeWorkspaceFolders", event={"added": [], "removed": [folders["two"]]})
    assert server.refusal("proposal/list", workspaceFolder=uri).data["kind"] == "not_found"


def test_a_client_with_views_is_warned_of_a_mistake_in_the_settings_while_trust_is_awaited(home):
    home.configure("colour = true")
    write(home.cwd / "sidecar.toml", 'defaultWriteTarget = "project"\n[bundles.project]\npath = "kb"\n')
    server = home.serve(capabilities={"experimental": {"sidecarViews": True}})
    [warning] = [sent["params"]["message"] for sent in server.notifications if sent["method"] == "window/showMessage"]
    assert "unknown key `colour`" in warning


def test_the_status_says_what_trust_would_grant_and_only_that_file_is_trusted(home):
    file = write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    server = home.serve(capabilities={"experimental": {"sidecarViews": True}})
    awaited = server.call("sidecar/status")["awaitsTrust"]
    assert "(project) reach your agents' prompts" in awaited["grants"][0]
    assert "window/showMessage" not in [each["method"] for each in server.notifications]
    write(file, '[bundles.project]\npath = ".."\n')
    assert "has changed" in home.run("trust", "--yes", "--hash", awaited["hash"], status=1).stderr
    home.run("trust", "--yes", "--hash", home.json("status")["awaitsTrust"]["hash"])
    while "awaitsTrust" in server.call("sidecar/status"):
        server.notification("sidecar/didChange")
