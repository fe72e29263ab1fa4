"""Frames and their limits."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.lsp.messages import MAX_DEPTH, open_envelope
from sidecar.lsp.transport import MAX_FRAME, LostFraming, frame, read_frames
from tests.home import Home

STATUS = b'{"jsonrpc":"2.0","id":"s","method":"sidecar/status"}'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("shared"))
    yield home.serve()
    home.close()


def frames_in(data, buffer_size=8192):
    return list(read_frames(io.BufferedReader(io.BytesIO(data), buffer_size)))


def status_with(padding):
    return b'{"jsonrpc":"2.0","id":"s","method":"sidecar/status","params":{"x":%b}}' % padding


@pytest.mark.parametrize(
    "headers",
    [
        b"content-length: %d\r\n\r\n",
        b"Content-Length: %d\n\n",
        b"\r\nCONTENT-LENGTH:%d \r\n\r\n",
        b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\nContent-Length: %d\r\n\r\n",
    ],
)
def test_headers_are_read_in_any_case_and_with_either_line_end(server, headers):
    server.send_bytes(headers % len(STATUS) + STATUS)
    assert "result" in server.reply("s")


@given(st.lists(st.binary()), st.integers(1, 64))
def test_frames_survive_being_cut_anywhere(bodies, piece):
    assert frames_in(b"".join(map(frame, bodies)), piece) == bodies


@pytest.mark.parametrize(
    "data",
    [
        b"Content-Length: -1\r\n\r\n",
        b"Content-Length: 1e3\r\n\r\n",
        b"Content-Length: 99999999999999\r\n\r\n",
        b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}",
        b"Content-Type: text/plain\r\n\r\n{}",
        b"Content-Length: 2\r\n",
        b"A: b\r\n" * 100 + frame(b"{}"),
        b"x" * 10_000 + b": y\r\n" + frame(b"{}"),
    ],
    ids=lambda data: repr(data[:40]),
)
def test_headers_without_one_usable_length_lose_the_framing(data):
    with pytest.raises(LostFraming):
        frames_in(data)


@pytest.mark.parametrize("data", [STATUS, b"hello there\n", b"Content-Length: ten\r\n\r\n"])
def test_lost_framing_gets_an_error_and_a_failing_exit(home, data):
    server = home.spawn()
    server.send_bytes(data)
    assert server.reply(None)["error"]["code"] == -32700
    assert server.process.wait(30) == 1


def test_input_that_ends_inside_a_message_is_lost_framing(home):
    server = home.spawn()
    server.send_bytes(frame(STATUS)[:-5])
    server.process.stdin.close()
    assert server.reply(None)["error"]["code"] == -32700
    assert server.process.wait(30) == 1


def test_a_frame_at_the_limit_is_served(server):
    server.send_body(status_with(b'"%b"' % (b"x" * (MAX_FRAME - len(status_with(b'""'))))))
    assert "result" in server.reply("s")


@pytest.mark.parametrize(
    ("template", "reply_id"),
    [
        (b'{"jsonrpc": "2.0", "id": 70, "method": "sidecar/status", "params": {"x": "%b"}}', 70),
        (b'{"params":{"x":"%b"},"id":"last","method":"sidecar/status","jsonrpc":"2.0"}', "last"),
        (b'{"jsonrpc":"2.0","method":"sidecar/status","params":{"x":"%b","id":3}}', None),
    ],
)
def test_a_frame_over_the_limit_is_refused_and_the_next_is_served(server, template, reply_id):
    server.send_body(template % (b"x" * MAX_FRAME))
    error = server.reply(reply_id)["error"]
    assert (error["code"], error["data"]["kind"]) == (-32803, "too_large")
    assert server.call("sidecar/status")


@pytest.mark.parametrize(("start", "reply_id"), [(b'{"id":"big","params":"', "big"), (b"", None)])
def test_a_frame_over_the_limit_is_refused_before_it_has_arrived(server, start, reply_id):
    server.send_bytes(b"Content-Length: 100000000\r\n\r\n" + start)
    assert server.reply(reply_id)["error"]["data"]["kind"] == "too_large"
    server.send_bytes(b" " * (100_000_000 - len(start)))
    assert server.call("sidecar/status")


@pytest.mark.parametrize(("depth", "served"), [(MAX_DEPTH, True), (MAX_DEPTH + 1, False), (1_000_000, False)])
def test_nesting_is_served_up_to_its_limit(server, depth, served):
    server.send_body(status_with(b"[" * (depth - 2) + b"]" * (depth - 2)))
    reply = server.reply("s")
    assert "result" in reply if served else reply["error"]["data"]["kind"] == "too_large"


@given(st.lists(st.text('[]{}"\\x')))
def test_brackets_in_strings_are_not_nesting(texts):
    assert open_envelope(json.dumps({"id": 1, "params": [*texts, "[" * 200, *[[]] * 200]}).encode()).id == 1
