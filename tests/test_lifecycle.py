"""From `initialize` to the end of the process."""

import signal
import subprocess
import sys

import pytest
from lsprotocol.converters import get_converter

from sidecar.lsp.editor import Editor
from sidecar.lsp.features.registration import register_features
from sidecar.lsp.handshake import Handshake
from tests.probes import PROBE, await_begun, probe

HANG = 30  # seconds; a bound on a hang, not a speed test

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def test_nothing_is_served_before_initialize(home):
    server = home.spawn()
    assert server.refusal("sidecar/status").code == -32002
    assert server.refusal("shutdown").code == -32002
    assert server.initialize()["serverInfo"]["name"] == "knowledge-sidecar"
    assert server.call("sidecar/status")
    assert server.refusal("initialize", capabilities={}).code == -32600


def test_a_faulty_initialize_may_be_tried_again(home):
    server = home.spawn()
    assert server.refusal("initialize", workspaceFolders=[{"name": "no uri"}]).code == -32602
    assert server.call("initialize")["capabilities"]


def test_after_shutdown_requests_are_invalid_and_exit_succeeds(home):
    server = home.serve()
    assert server.call("shutdown") is None
    assert server.refusal("sidecar/status").code == -32600
    server.notify("exit")
    assert server.process.wait(HANG) == 0


@pytest.mark.parametrize("initialized", [True, False])
def test_exit_without_shutdown_fails(home, initialized):
    server = home.serve() if initialized else home.spawn()
    server.notify("exit")
    assert server.process.wait(HANG) == 1


@pytest.mark.parametrize("given", [3, 2, 1, 0])
def test_the_root_is_the_first_folder_then_the_uri_then_the_path_then_the_cwd(home, given):
    roots = [home.cwd, home.root / "path", home.root / "a 雪", home.root / "folder"]
    sources = [
        ("rootPath", str(roots[1])),
        ("rootUri", roots[2].as_uri()),
        ("workspaceFolders", [{"uri": roots[3].as_uri(), "name": "f"}]),
    ]
    server = home.spawn(command=PROBE)
    server.call("initialize", capabilities={}, **dict(sources[:given]))
    assert server.call("probe/seen")["root"] == str(roots[given])


@pytest.mark.parametrize(
    ("sent", "read"),
    [([], {}), ({"bundles": [], "hooks": {"allowlist": []}}, {"bundles": {}, "hooks": {"allowlist": []}})],
)
def test_empty_lua_tables_are_read_by_what_their_place_wants(home, sent, read):
    server = home.spawn(command=PROBE)
    server.call("initialize", capabilities={"window": [], "workspace": []}, initializationOptions=sent)
    assert server.call("probe/seen")["options"] == read


def test_an_unreadable_capability_costs_only_itself(home):
    capabilities = {
        "general": {"positionEncodings": ["utf-8"]},
        "textDocument": {"hover": {"contentFormat": ["hologram"]}},
        "window": 3,
    }
    server = home.spawn(command=PROBE)
    assert server.initialize(capabilities=capabilities)["capabilities"]["positionEncoding"] == "utf-8"
    document, after_three_bytes = {"uri": "file:///note.md", "version": 1}, {"line": 0, "character": 3}
    server.notify("textDocument/didOpen", textDocument={**document, "languageId": "markdown", "text": "雪bc"})
    change = {"range": {"start": after_three_bytes, "end": after_three_bytes}, "text": "a"}
    server.notify("textDocument/didChange", textDocument=document, contentChanges=[change])
    hover = server.call("textDocument/hover", textDocument=document, position=after_three_bytes)
    assert hover["contents"]["value"] == "雪abc"


def test_the_advertised_capabilities_are_those_of_the_registered_features():
    editor = Editor(folders=None, outgoing=None)
    register_features(editor)
    handshake = Handshake(
        capabilities={
            "textDocument": {"rename": {"prepareSupport": True}},
            "workspace": {"fileOperations": {"willRename": True, "didRename": True}},
        }
    )
    editor.catch_up(handshake)
    assert get_converter().unstructure(editor.server_capabilities) == handshake.answer()["capabilities"]


def test_only_an_editors_message_loads_the_lsp_types_and_the_event_loop(home):
    server = probe(home)
    server.refusal("no/such")
    assert not server.call("probe/imported", value="lsprotocol.types")
    assert not server.call("probe/imported", value="anyio")
    server.notify("workspace/didChangeConfiguration", settings={})
    assert server.call("probe/imported", value="lsprotocol.types")
    assert server.call("probe/imported", value="anyio")


def test_background_work_starts_after_the_initialize_reply(home):
    server = home.spawn(command=PROBE)
    server.call("initialize", capabilities={})
    assert not server.notifications
    server.notification("probe/started")


def test_end_of_input_ends_the_real_server(home):
    server = home.serve()
    server.process.stdin.close()
    assert server.process.wait(HANG) == 0


def test_at_end_of_input_calls_finish_or_are_cancelled_and_none_holds_the_exit(home):
    server = probe(home)
    server.request("probe/hold", value="for ever")
    endless, brief = server.request("probe/spin"), server.request("probe/nap")
    server.process.stdin.close()
    assert "result" in server.reply(brief)
    assert server.reply(endless)["error"]["code"] == -32800
    server.notification("probe/closed")
    assert server.process.wait(HANG) == 0


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_closes_the_host_and_ends_even_a_stuck_server(home, name):
    server = probe(home)
    server.request("probe/hold", value="for ever")
    await_begun(server, "for ever")
    server.request("workspace/executeCommand", command="freeze")
    server.notification("window/showMessage")
    server.process.send_signal(getattr(signal, name))
    server.notification("probe/closed")
    assert server.process.wait(HANG) == 128 + getattr(signal, name)


def test_the_parents_death_ends_the_server_though_the_pipe_stays_open(home):
    parent = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    server = home.spawn(command=[*parent, *PROBE])
    server.initialize()
    server.process.kill()
    server.notification("probe/closed", HANG)
    with pytest.raises(EOFError):
        server.reply("none", HANG)


def test_the_death_of_the_process_named_in_initialize_ends_the_server(home):
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as editor:
        server = home.spawn()
        server.call("initialize", processId=editor.pid, capabilities={})
    assert server.process.wait(HANG) == 0


def test_a_process_id_that_cannot_be_seen_is_not_taken_for_dead(home):
    server = home.spawn()
    server.call("initialize", processId=2**31 - 1, capabilities={})
    with pytest.raises(subprocess.TimeoutExpired):
        server.process.wait(1.5)
    assert server.call("sidecar/status")
