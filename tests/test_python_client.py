"""The Python client, its generator and its example."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sidecar_client import CallTimeout, Client, InvalidParams, Refusal, ServerGone

from tests.home import eventually, refs, write
from tests.probes import PROBE
from tests.wire import SIDECAR

CLIENT = Path(__file__).parent.parent / "clients/python"


def probing(home, **how):
    return Client(home.cwd, command=PROBE, env=home.env, timeout=60, **how)


def python(*arguments, **how):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120, **how)


def test_typed_methods_reach_the_real_server_and_raise_typed_errors(home):
    home.write("memories/vpn.md", "The staging VPN needs the WireGuard profile.\n")
    with Client(home.cwd, command=[*SIDECAR, "serve"], env=home.env, timeout=60) as client:
        client.index_sync()
        assert refs(client.knowledge_search(query="wireguard", limit=1)["hits"]) == ["main//memories/vpn"]
        with pytest.raises(Refusal) as refused:
            client.knowledge_show(ref="memories/none")
        assert refused.value.kind == "not_found"
        with pytest.raises(InvalidParams):
            client.call("knowledge/search", {"query": 3})
    assert client.pid is None
    with pytest.raises(ServerGone, match="closed"):
        client.sidecar_status()


def test_a_refusal_carries_its_hint(home):
    with probing(home) as client, pytest.raises(Refusal, match="It clashes") as refused:
        client.call("probe/fail", {"value": "refusal"})
    assert (refused.value.kind, refused.value.hint) == ("conflict", "Rename it.")


def test_threads_that_share_a_client_each_get_their_own_answer(home):
    with probing(home) as client, ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda n: client.call("probe/echo", {"value": n})["value"], range(400))
        assert list(answers) == list(range(400))


def test_a_call_that_times_out_is_cancelled(home):
    with probing(home) as client:
        with pytest.raises(CallTimeout):
            client.call("probe/spin", {"sessionId": "s"}, timeout=0.3)
        assert client.call("probe/echo", {"sessionId": "s"})


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_calls_time_out_when_the_server_stops_reading_and_unsent_ones_are_dropped(home):
    with probing(home) as client:
        os.kill(client.pid, signal.SIGSTOP)
        try:
            for method in ("probe/echo", "probe/crash"):
                with pytest.raises(CallTimeout):
                    client.call(method, {"value": "x" * 2_000_000}, timeout=0.5)
        finally:
            os.kill(client.pid, signal.SIGCONT)
        assert client.call("probe/nap") == {}
    assert not (home.cwd / "crashes").exists()


def test_a_crash_fails_the_call_once_and_the_next_call_gets_a_new_server(home):
    with probing(home, options={"defaultBundle": "b"}) as client:
        with pytest.raises(ServerGone, match="status 9"):
            client.call("probe/crash")
        assert client.call("probe/seen")["options"] == {"defaultBundle": "b"}
    assert (home.cwd / "crashes").read_text() == "x"


def test_a_server_that_died_between_calls_is_replaced_unnoticed(home):
    with probing(home) as client:
        os.kill(client.pid, signal.SIGTERM)
        eventually(lambda: client.pid is None)
        assert client.call("probe/echo") == {}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-sidecar"], "Could not start"),
        ([sys.executable, "-c", "raise SystemExit('no disk')"], "no disk"),
    ],
)
def test_a_server_that_cannot_start_is_reported_with_the_cause(home, command, cause):
    with pytest.raises(ServerGone, match=cause), Client(home.cwd, command=command):
        pass


def test_callbacks_may_call_the_client_and_may_fail(home):
    heard = queue.SimpleQueue()

    def on_notification(method, params):
        heard.put(client.call("probe/echo", {"value": params["message"]}))  # fails on probe/started

    client = probing(home, on_notification=on_notification, confirm=lambda question: question == "Run it?")
    with client:
        client.call("probe/background", {"value": []})
        assert heard.get(timeout=60) == {"value": "Look out."}
        assert client.call("probe/ask", {"value": 60}) == {"value": [True]}


def test_without_a_confirm_callback_a_question_gets_no_answer(home):
    with probing(home) as client:
        assert client.call("probe/ask", {"value": 600}) == {"value": [None]}


def test_the_client_needs_only_the_standard_library():
    done = python("-S", "-c", "import sidecar_client", cwd=CLIENT)
    assert done.returncode == 0, done.stderr


def test_the_generated_modules_match_the_published_schema():
    done = python(CLIENT / "generate.py", "--check")
    assert done.returncode == 0, done.stderr


def test_a_new_method_fails_the_check_until_it_is_generated_whatever_its_keys(tmp_path):
    keys = {"class": {"enum": ["a", "b"]}, "timeout": {"type": "number"}, "a-b": {"type": "array"}}
    shape = {"$ref": "#/$defs/Odd"}
    schema = {
        "methods": {"odd/doIt": {"description": 'Say "hi"', "params": shape, "result": shape}},
        "$defs": {"Odd": {"type": "object", "properties": keys, "required": ["class"]}},
    }
    schema_file = write(tmp_path / "schema.json", json.dumps(schema))
    package = shutil.copytree(CLIENT / "sidecar_client", tmp_path / "sidecar_client")
    generate = (CLIENT / "generate.py", "--schema", schema_file, "--package", package)
    assert "out of date" in python(*generate, "--check").stderr
    assert python(*generate).returncode == python(*generate, "--check").returncode == 0
    use = (
        "from sidecar_client import Client\n"
        "Client.call = lambda _, *given, timeout: print(*given)\n"
        "Client().odd_do_it(class_='a', timeout_=1)"
    )
    assert python("-c", use, cwd=tmp_path).stdout == "odd/doIt {'class': 'a', 'timeout': 1}\n"


def test_the_example_shows_a_delivery_a_silence_and_a_refusal(home):
    done = python(CLIENT / "example.py", cwd=home.cwd, env=home.env)
    assert done.returncode == 0, done.stderr
    assert all(words in done.stdout for words in ("wg-staging", "(silence)", "not_found"))
