"""Commands that only read are run by a running server, and give what they give without one."""

import marshal
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from sidecar.agents import address
from sidecar.api.table import COMMAND_POWERS
from sidecar.cli import relay
from tests.home import eventually, snapshot, write
from tests.systems import posix_module, skip_on_windows
from tests.test_history_leads import DECISION, transcript
from tests.wire import SIDECAR

NOTE = "# Gateway ☂\n\nThe pelican gateway listens on port 7411.\n"
PROMPT = "which port does the pelican gateway listen on"
IMPORT_LINE = b"import time:"


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


@pytest.fixture(autouse=True)
def sockets(home):
    skip_on_windows("Unix sockets")
    home.write("gateway.md", NOTE)
    with tempfile.TemporaryDirectory() as runtime:  # the test's own folder is too long for a socket
        home.env["XDG_RUNTIME_DIR"] = runtime
        yield Path(runtime, "sidecar")


@pytest.fixture
def server(home, sockets):
    return serve(home, sockets)


def serve(home, sockets, **how):
    server = home.serve(**how)
    eventually(lambda: list(sockets.glob(f"*-{server.process.pid}")))
    return server


def attempt(home, *arguments, cwd=None, env=None, input=b"", stdout=subprocess.PIPE):
    """Return a command's outcome, and whether a server ran it: then its own process never loaded the command line."""
    command = [sys.executable, "-X", "importtime", "-m", "sidecar", *arguments]
    streams = {"input": input, "stdout": stdout, "stderr": subprocess.PIPE}
    done = subprocess.run(command, cwd=cwd or home.cwd, env=home.env | (env or {}), timeout=60, **streams)
    lines = done.stderr.splitlines(keepends=True)
    imported = {line.split()[-1] for line in lines if line.startswith(IMPORT_LINE)}
    said = b"".join(line for line in lines if not line.startswith(IMPORT_LINE))
    return Outcome(done.returncode, done.stdout, said), imported.isdisjoint([b"click", b"msgspec", b"json"])


def by_the_server(home, *arguments, **how):
    """A busy machine may keep a server from accepting in time, so the command is tried until one does."""

    def outcome_if_relayed():
        outcome, was_relayed = attempt(home, *arguments, **how)
        return was_relayed and outcome

    return eventually(outcome_if_relayed)


def by_itself(home, *arguments, **how):
    outcome, was_relayed = attempt(home, *arguments, **how)
    assert not was_relayed
    return outcome


def with_no_server(home, *arguments, env=None, **how):
    with tempfile.TemporaryDirectory() as empty:
        return by_itself(home, *arguments, env=(env or {}) | {"XDG_RUNTIME_DIR": empty}, **how)


def both_ways(home, *arguments, **how):
    outcome = by_the_server(home, *arguments, **how)
    assert outcome == with_no_server(home, *arguments, **how)
    return outcome


def test_only_commands_that_read_are_relayed():
    assert {COMMAND_POWERS[words] for words in relay.COMMANDS} == {"read"}


def test_each_relayed_command_prints_the_same_with_a_server_and_without(home, server):
    transcript(home, "decided", DECISION)
    server.call("history/sync", paths=[str(home.root / "logs")])
    session = server.call("history/search", query="zstd")["hits"][0]["id"]
    proposal = server.call("proposal/create", kind="update", ref="gateway", content=NOTE.replace("7411", "80"))["id"]
    server.call("feedback/record", ref="gateway", signal="negative", reason="It moved")
    arguments_and_output = {
        "search": (["pelican", "--format", "json"], "☂"),
        "list": ([], "☂"),
        "show": (["gateway"], "7411"),
        "inject": ([PROMPT], "7411"),
        "explain": ([PROMPT], "delivered"),
        "status": (["--format", "json"], "main"),
        "proposal list": ([], proposal[:8]),
        "proposal show": ([proposal], "gateway"),
        "proposal diff": ([proposal, "--unified"], "+The pelican"),
        "log": ([], "It moved"),
        "receipts": ([], "gateway"),
        "stats": ([], "gateway"),
        "doubts": ([], "It moved"),
        "history search": (["zstd"], session),
        "history show": ([session], "brotli"),
    }
    assert set(arguments_and_output) == set(relay.COMMANDS)
    for words, (arguments, expected) in arguments_and_output.items():
        assert expected in both_ways(home, *words.split(), *arguments).stdout.decode(), words


def test_scores_are_the_same_with_the_model(home, model, sockets):
    serve(home, sockets)
    assert b"gateway" in both_ways(home, "search", "seabird proxy", "--format", "json").stdout


def test_refusals_and_warnings_keep_their_stream_and_status(home, sockets):
    home.configure("colour = 1")
    serve(home, sockets)
    assert b"unknown key `colour`" in both_ways(home, "search", "pelican").stderr
    refused = both_ways(home, "proposal", "show", "ffff", "--format", "json")
    assert refused.status == 1
    assert b'"error"' in refused.stdout
    assert b"error:" in refused.stderr


def test_a_note_that_was_changed_a_moment_ago_is_seen_before_the_watcher_sees_it(home, server):
    by_the_server(home, "search", "pelican")
    home.write("new.md", "A heron stands here.")
    (home.bundle / "gateway.md").unlink()
    found = by_the_server(home, "search", "heron pelican").stdout
    assert b"main//new" in found
    assert b"gateway" not in found


def test_an_editor_s_unsaved_text_plays_no_part(home, server):
    document = {"uri": (home.bundle / "gateway.md").as_uri(), "languageId": "markdown", "version": 1, "text": "Heron."}
    server.notify("textDocument/didOpen", textDocument=document)
    server.call("sidecar/status")
    assert b"7411" in both_ways(home, "show", "gateway").stdout


def test_a_relative_path_starts_at_the_caller_s_folder(home, sockets):
    home.git("init")
    write(home.cwd / "web/app.ts", "")
    home.git("add", ".")
    home.git("commit", "-m", "Move the gateway to zstd")
    serve(home, sockets).call("history/sync")
    found = both_ways(home, "history", "search", "zstd", "--file", "../web/app.ts", cwd=home.cwd / "web")
    assert b"Move the gateway" in found.stdout


def test_standard_input_is_read_only_by_a_command_that_wants_it(home, server):
    assert b"7411" in both_ways(home, "inject", "-", input=PROMPT.encode("utf-16")).stdout
    never_closed = subprocess.Popen(
        [*SIDECAR, "search", "pelican"], cwd=home.cwd, env=home.env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    with never_closed:
        assert never_closed.wait(60) == 0


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_follows_the_caller_s_terminal(home, server, no_color, is_coloured):
    def on_a_terminal(run):
        reading, writing = posix_module("pty").openpty()
        with open(reading, "rb", buffering=0) as terminal, open(writing, "wb") as stdout:
            run(home, "search", "pelican", env={"NO_COLOR": no_color}, stdout=stdout)
            stdout.write(b"\0")
            stdout.flush()
            shown = b""
            while not shown.endswith(b"\0"):
                shown += terminal.read(4096)
            return set(shown.splitlines())  # a command that was tried again has printed its lines again

    lines = on_a_terminal(by_the_server)
    assert lines == on_a_terminal(with_no_server)
    assert any(b"\x1b[" in line for line in lines) == is_coloured


def test_an_mcp_server_runs_commands_too(home, sockets):
    home.run("index")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*SIDECAR, "mcp"], cwd=home.cwd, env=home.env, **pipes) as process:
        eventually(lambda: list(sockets.glob(f"*-{process.pid}")))
        assert b"7411" in by_the_server(home, "search", "pelican").stdout
        protocol, _ = process.communicate(timeout=60)
    assert protocol == b""


def test_what_a_server_could_not_give_alike_is_done_by_the_command(home, server):
    write(home.cwd / "docs/heron.md", "A heron stands here.")
    assert b"docs//heron" in by_itself(home, "search", "heron", "--bundle", "docs").stdout
    assert b"docs//heron" in by_itself(home, "search", "heron", env={"SIDECAR_BUNDLE_DIR": "docs"}).stdout
    assert b"7411" in by_itself(home, "inject", PROMPT, "--session-id", "s").stdout
    assert b"Usage: sidecar search" in by_itself(home, "search", "--help").stdout
    misused = by_itself(home, "search", "--limit", "0", input=b"pelican")
    assert misused == with_no_server(home, "search", "--limit", "0", input=b"pelican")
    assert misused.status == 2
    assert b"7411" in by_the_server(home, "search", "pelican", "--bundle", "main").stdout


def test_a_server_with_options_of_its_client_is_not_asked(home, sockets):
    write(home.root / "other/heron.md", "A heron stands here.")
    home.serve(options={"bundles": {"other": {"path": str(home.root / "other")}}})
    assert by_itself(home, "search", "heron").stdout == b""


def test_a_plugin_runs_in_the_command_s_own_process(home, sockets):
    home.configure('[hooks]\nallowlist = ["memory_inject", "cli_confirm", "theirs"]')
    serve(home, sockets)
    assert b"7411" in by_itself(home, "inject", PROMPT).stdout


def test_a_team_s_database_is_reached_only_by_the_command_itself(home, sockets, cluster):
    serve(home.join(cluster.new_database()), sockets)
    assert b"7411" in by_the_server(home, "search", "pelican").stdout
    assert by_itself(home, "proposal", "list").status == 0


def test_a_stopped_server_is_passed_over(home, server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        assert b"7411" in by_itself(home, "inject", PROMPT).stdout
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert len(server.call("context/receipts")["receipts"]) == 1


def test_half_a_reply_is_not_printed_and_standard_input_is_still_there(home, server, sockets):
    (path,) = sockets.iterdir()
    server.close()
    whole = marshal.dumps({"needs_input": False, "status": 0, "output": [(1, b"Not this.\n" * 9)]})

    def break_off(listener):
        with suppress(OSError):
            for reply in (marshal.dumps({"needs_input": True}), whole[: len(whole) // 2]):
                connection, _ = listener.accept()
                with connection, connection.makefile("rb") as stream:
                    stream.read()
                    connection.sendall(address.ACCEPTED + reply)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=break_off, args=(listener,), daemon=True).start()
        outcome = by_itself(home, "search", input=b"pelican")
    assert outcome == with_no_server(home, "search", "pelican")


def test_the_server_itself_declines_all_that_needs_a_person_s_consent(home, server, sockets, monkeypatch):
    (path,) = sockets.iterdir()
    monkeypatch.setattr(os, "environ", home.env)
    # The tests may import the checkout while the server runs an installed copy.
    telling = [sys.executable, "-c", "from sidecar.agents import address; print(address.installation(), end='')"]
    installation = subprocess.check_output(telling, cwd=home.cwd, env=home.env, text=True)
    usual = {"cwd": str(home.cwd), "environ": address.environment(), "installation": installation}
    usual |= {"terminals": [], "forbidsColour": False}

    def reply(*arguments, **changed):
        request = usual | changed | {"arguments": list(arguments)}
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
            connection.connect(str(path))
            connection.sendall(address.COMMAND_PREFIX + ascii(request).encode())
            connection.shutdown(socket.SHUT_WR)
            return stream.read().removeprefix(address.ACCEPTED)

    assert b"7411" in reply("show", "gateway")
    assert reply("forget", "gateway") == b""
    assert reply("explain", PROMPT, "--add-test") == b""
    assert reply("show", "gateway", "--reveal") == b""
    assert reply("show", "gateway", "--format", "json") == b""
    assert reply("search", "pelican", "--bundle", str(home.bundle)) == b""
    assert reply("show", "gateway", cwd=str(home.root)) == b""
    assert reply("show", "gateway", installation="another copy") == b""
    assert reply("show", "gateway", environ=usual["environ"] | {"SIDECAR_ENGINE_CALL": "1"}) == b""
    assert snapshot(home.bundle) == {"gateway.md": NOTE.encode()}
    assert snapshot(home.cwd) == {}
