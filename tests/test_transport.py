"""Dispatch, errors, ordering, cancellation and progress, against handlers that misbehave to order."""

import json
import subprocess
import threading

import pytest

from tests.home import Home, eventually, write
from tests.probes import PROBE, await_begun, begun, probe


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("shared"))
    yield probe(home)
    home.close()


@pytest.fixture
def server(shared):
    """One process for many tests, which also shows that none of them breaks it."""
    shared.notifications.clear()
    shared.answer = lambda request: None
    yield shared
    assert shared.call("probe/echo", value="alive") == {"value": "alive"}


def answer_to(server, params):
    """The reply to `probe/echo` with these bytes in the place of its params member."""
    server.send_body(b'{"jsonrpc":"2.0","id":"raw","method":"probe/echo"%b}' % params)
    return server.reply("raw")


def progress(server):
    return [each["params"] for each in server.notifications if each["method"] == "$/progress"]


def log_of(home):
    return home.root / "state/sidecar/sidecar.log"


@pytest.mark.parametrize("value", [{"class": 1, "a-b": 2, "_x": 3}, {"jsonrpc": "2.0", "id": 1}, "雪😀", []])
def test_params_reach_the_handler_unchanged(server, value):
    assert server.call("probe/echo", value=value, unknown=1) == {"value": value}


@pytest.mark.parametrize("params", [b"", b',"params":null', b',"params":[]', b',"params":{"count":null}'])
def test_every_spelling_of_nothing_gives_the_defaults(server, params):
    assert answer_to(server, params)["result"] == {}


def test_an_empty_lua_table_is_an_object_only_where_one_is_wanted(server):
    assert server.call("probe/echo", table=[], value=[]) == {"table": {}, "value": []}


@pytest.mark.parametrize("params", [b'{"count":"3"}', b'{"count":1.5}', b'{"value":1e999}', b"[1]", b'"x"'])
def test_params_of_the_wrong_type_are_invalid(server, params):
    assert answer_to(server, b',"params":' + params)["error"]["code"] == -32602


def test_invalid_params_name_the_key(server):
    assert "sessionId" in server.refusal("probe/echo", sessionId=7).message


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ("a\ud83d", "a\ufffd"),
        ("\ude00\ud83d😀", "\ufffd\ufffd😀"),
        ("\\ud83d", "\\ud83d"),
        ("\\\ud83d", "\\\ufffd"),
    ],
)
def test_a_lone_surrogate_becomes_the_replacement_character(server, sent, read):
    assert server.call("probe/echo", value=sent) == {"value": read}


@pytest.mark.parametrize(
    ("kind", "sent"), [("nan", [None, None]), ("numpy", [0.5, 0.25, 2]), ("surrogate", ["caf\ufffd", None])]
)
def test_results_are_always_valid_json(server, kind, sent):
    assert server.call("probe/odd", value=kind) == {"value": sent}


def test_a_result_that_cannot_be_encoded_is_an_internal_error(server):
    assert server.refusal("probe/odd", value="object").code == -32603


@pytest.mark.parametrize(
    ("body", "code", "reply_id"),
    [
        (b"{nope", -32700, None),
        (b"", -32700, None),
        (b"[1,", -32700, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"probe/echo","params":{"x":"\xff"}}', -32700, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"probe/echo","params":{"value":NaN}}', -32700, None),
        (b'[{"jsonrpc":"2.0","id":1,"method":"probe/echo"}]', -32600, None),
        (b"42", -32600, None),
        (b'{"jsonrpc":"2.0","id":{},"method":"probe/echo"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":true,"method":"probe/echo"}', -32600, None),
        (b'{"id":"a","method":"probe/echo"}', -32600, "a"),
        (b'{"jsonrpc":"2.0","id":"a","method":7}', -32600, "a"),
        (b'{"jsonrpc":"2.0","id":"a"}', -32600, "a"),
        (b'{"jsonrpc":"2.0","id":0,"method":"no/such"}', -32601, 0),
        (b'{"jsonrpc":"2.0","id":0,"method":"textDocument/hover","params":{}}', -32602, 0),
    ],
)
def test_a_faulty_message_gets_an_error(server, body, code, reply_id):
    server.send_body(body)
    assert server.reply(reply_id)["error"]["code"] == code


def test_faulty_notifications_and_stray_responses_get_no_reply(server):
    server.notify("no/such")
    server.notify("$/cancelRequest", id=[])
    server.notify("$/cancelRequest", id="unknown")
    server.notify("textDocument/didOpen", textDocument=3)
    server.notify("shutdown")
    server.send({"id": "stray", "result": 1})
    server.call("probe/echo")
    assert not server._replies and not server.notifications


def test_a_refusal_keeps_its_kind_hint_and_details(server):
    error = server.refusal("probe/fail", value="refusal")
    assert (error.code, error.message) == (-32803, "It clashes.")
    assert error.data == {"kind": "conflict", "hint": "Rename it.", "other": "a/b"}


def test_a_handlers_word_on_params_is_passed_on_exactly(server):
    error = server.refusal("probe/fail", value="params")
    assert (error.code, error.message) == (-32602, "limit must be positive")


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("probe/fail", {"value": "bug"}),
        ("probe/fail", {"value": "exit"}),
        ("workspace/symbol", {"query": "bug"}),
    ],
)
def test_a_bug_shows_the_client_no_path_or_source(server, method, params):
    error = server.reply(server.request(method, **params))["error"]
    assert error["code"] == -32603
    assert not any(leak in json.dumps(error) for leak in (".py", "raise", "/"))


def test_stray_output_and_tracebacks_go_to_the_log(home):
    server = probe(home)
    server.call("probe/shout")
    server.refusal("probe/fail", value="bug")
    log = log_of(home).read_text()
    assert all(words in log for words in ("printed", "complained", "child read ''", "Traceback"))


def test_a_flood_of_output_neither_stalls_the_server_nor_grows_the_log(home):
    server = probe(home)
    server.call("probe/shout", count=200_000)
    eventually(lambda: 0 < log_of(home).stat().st_size <= 1024 * 1024)


def test_the_server_works_where_no_log_can_be_written(home):
    write(home.root / "state", "a file in the folder's place")
    assert probe(home).call("probe/shout") is None


def test_a_client_may_write_thousands_of_requests_before_reading(home):
    messages = [{"id": "first", "method": "initialize", "params": {"capabilities": {}}}]
    messages += [{"id": n, "method": "probe/echo", "params": {"value": "x" * 200}} for n in range(5000)]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(PROBE, env=home.env, cwd=home.cwd, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        process.stdin.write(b"".join(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies))
        process.stdin.flush()
        answered = 0
        while answered < 5000:
            length = int(process.stdout.readline().split(b":")[1])
            answered += type(json.loads(process.stdout.read(length + 2)).get("id")) is int
        watchdog.cancel()


def test_slow_calls_leave_threads_for_quick_ones(server):
    slow = [server.request("probe/slow", value="many") for _ in range(40)]
    server.call("probe/release", value="many")
    assert all("result" in server.reply(each) for each in slow)


def test_a_sessions_calls_run_one_at_a_time_in_order_and_hold_up_no_other(server):
    turns = [f"turn {n}" for n in range(20)]
    requests = [server.request("probe/hold", value=turn, sessionId="s") for turn in turns]
    await_begun(server, turns[0])
    for turn in reversed(turns[1:]):
        server.call("probe/release", value=turn, sessionId="other")
    assert [each for each in begun(server) if each in turns] == turns[:1]
    server.call("probe/release", value=turns[0])
    assert all("result" in server.reply(each) for each in requests)
    assert [each for each in begun(server) if each in turns] == turns


def test_a_call_cancelled_in_the_queue_is_answered_at_once_and_never_runs(server):
    first = server.request("probe/hold", value="ahead", sessionId="q")
    queued = server.request("probe/hold", value="queued", sessionId="q")
    server.notify("$/cancelRequest", id=queued)
    assert server.reply(queued)["error"]["code"] == -32800
    server.call("probe/release", value="ahead")
    server.reply(first)
    server.call("probe/echo", sessionId="q")
    assert "queued" not in begun(server)


def test_a_cancelled_call_stops_at_its_checkpoint(server):
    request = server.request("probe/spin", value="spinning")
    await_begun(server, "spinning")
    server.notify("$/cancelRequest", id=request)
    assert server.reply(request)["error"]["code"] == -32800


@pytest.mark.parametrize("method", ["probe/hold", "workspace/executeCommand"])
def test_a_cancelled_call_that_completes_reports_its_true_result(server, method):
    request = server.request(method, value=method, command="hold", arguments=[method])
    await_begun(server, method)
    server.notify("$/cancelRequest", id=request)
    server.call("probe/release", value=method)
    assert server.reply(request)["result"] == {"value": method}


def test_an_async_feature_can_be_cancelled(server):
    request = server.request("workspace/symbol", query="never")
    server.notify("$/cancelRequest", id=request)
    assert server.reply(request)["error"]["code"] == -32800


def test_a_feature_sees_the_edits_that_came_before_it(server):
    document = {"uri": "file:///note.md", "version": 1}
    start = {"line": 0, "character": 2}
    server.notify("textDocument/didOpen", textDocument={**document, "languageId": "markdown", "text": "😀b"})
    change = {"range": {"start": start, "end": start}, "text": "a"}
    server.notify("textDocument/didChange", textDocument=document, contentChanges=[change])
    hover = server.call("textDocument/hover", textDocument=document, position=start)
    assert hover == {"contents": {"kind": "plaintext", "value": "😀ab"}}


def test_a_feature_can_ask_the_client(server):
    server.answer = lambda request: [request["params"]]
    assert server.call("workspace/executeCommand", command="settings") == [{"items": [{"section": "sidecar"}]}]


def test_a_feature_refuses_as_a_method_does(server):
    assert server.refusal("workspace/symbol", query="refusal").data["kind"] == "conflict"


def test_a_requests_progress_is_one_bar_that_ends_before_the_reply(server):
    server.call("probe/steps", value=["Indexing", "Embedding"], count=5000, workDoneToken=0)
    kinds = [each["value"]["kind"] for each in progress(server)]
    assert kinds == ["begin", *["report"] * 201, "end"]
    assert {each["token"] for each in progress(server)} == {0}


def test_no_progress_is_sent_to_a_client_that_did_not_ask(server):
    server.call("probe/steps", value=["Indexing"])
    server.call("probe/background", value=["Indexing"])
    assert server.notification("window/showMessage") == {"type": 2, "message": "Look out."}
    assert not server.notifications


def test_background_progress_uses_a_token_that_the_client_granted(home):
    server = probe(home, capabilities={"window": {"workDoneProgress": True}})
    asked = []
    server.answer = asked.append
    server.call("probe/background", value=["Indexing"], count=3)
    begin, end = server.notification("$/progress"), server.notification("$/progress")
    assert [each["method"] for each in asked] == ["window/workDoneProgress/create"]
    assert begin["token"] == end["token"] == asked[0]["params"]["token"]
    assert (begin["value"]["title"], end["value"]["kind"]) == ("Indexing", "end")


def test_a_slow_call_shows_progress_until_it_ends(home):
    server = probe(home, capabilities={"window": {"workDoneProgress": True}})
    server.answer = lambda request: None
    held = server.request("probe/hold", value="gate")
    begin = server.notification("$/progress")
    assert (begin["value"]["kind"], begin["value"]["title"]) == ("begin", "Sidecar: probe/hold")
    server.call("probe/release", value="gate")
    assert "result" in server.reply(held)
    assert server.notification("$/progress") == {"token": begin["token"], "value": {"kind": "end"}}


@pytest.mark.parametrize(
    ("choice", "verdict"),
    [
        ({"title": "Allow"}, True),
        ({"title": "Deny"}, False),
        (None, None),
        ({"title": "?"}, None),
        (True, None),
    ],
)
def test_only_allow_means_yes(server, choice, verdict):
    asked = []
    server.answer = lambda request: asked.append(request["params"]) or choice
    assert server.call("probe/ask", value=60) == {"value": [verdict]}
    assert asked == [{"type": 2, "message": "Run it?", "actions": [{"title": "Allow"}, {"title": "Deny"}]}]


@pytest.mark.parametrize("response", [{"error": {"code": -32601, "message": "no"}}, {}])
def test_an_error_or_an_empty_response_is_no_answer(server, response):
    server.answer = lambda request: server.send({"id": request["id"], **response}) or {"title": "Allow"}
    assert server.call("probe/ask", value=60) == {"value": [None]}


def test_a_question_is_withdrawn_when_its_time_is_up(server):
    assert server.call("probe/ask", value=0) == {"value": [None]}
    server.notification("$/cancelRequest")


def test_memory_stays_flat_over_requests_sessions_and_notifications(server):
    document = {"uri": "file:///a.md", "version": 1, "languageId": "markdown", "text": ""}

    def blocks_after(numbers):
        for number in numbers:
            server.notify("textDocument/didOpen", textDocument=document)
            server.call("probe/ask", value=60, sessionId=str(number))
        return server.call("probe/blocks")

    warm = blocks_after(range(200))
    assert blocks_after(range(200, 1700)) - warm < 750
