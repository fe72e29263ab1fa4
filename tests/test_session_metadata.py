import json

import pytest

from sidecar import write_session_metadata
from tests.home import snapshot


def test_the_function_overwrites_with_two_space_json_and_needs_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_session_metadata("deep/artifacts", {"sessionId": "s", "tags": ["old"]})
    path = write_session_metadata("deep/artifacts", {"launch": {"a-b": "é"}, "sessionId": "s", "createdAt": "then"})
    assert path == tmp_path.resolve() / "deep/artifacts/s/session.json"
    expected = {"schemaVersion": 1, "sessionId": "s", "createdAt": "then", "tags": [], "launch": {"a-b": "é"}}
    assert snapshot(path.parent) == {
        "session.json": (json.dumps(expected, indent=2, ensure_ascii=False) + "\n").encode()
    }
    with pytest.warns(UserWarning, match="goal"):
        write_session_metadata("deep/artifacts", {"sessionId": "s", "goal": "x"})


def test_a_bad_id_is_refused_before_any_folder_is_made(home):
    server = home.serve()
    for id in ("", ".", "..", "a/b", "a\\b", "a\nb", "a\0", "x" * 256, "雪" * 86):
        refusal = server.refusal("session/writeMetadata", artifactsDir="out", metadata={"sessionId": id})
        assert (refusal.code, refusal.message) == (-32602, f'Invalid session id: "{id}"')
    assert not (home.cwd / "out").exists()
    written = server.call("session/writeMetadata", artifactsDir="out", metadata={"sessionId": "x" * 255})
    assert written == {"path": str(home.cwd / "out" / ("x" * 255) / "session.json"), "warnings": []}


def test_goal_and_flow_tags_are_left_out_with_a_warning(home):
    flags = ["--session-id", "s", "--tag", "any thing", "--goal", "g", "--flow-tags", "f"]
    done = home.run("session", "write-metadata", "out", *flags, "--metadata", '{"build": {"n": 1}, "other": 1}')
    written = json.loads((home.cwd / "out/s/session.json").read_text())
    assert list(written) == ["schemaVersion", "sessionId", "createdAt", "tags", "build"]
    assert written["tags"] == ["any thing"]
    assert [line.split("`")[1] for line in done.stderr.splitlines()] == ["other", "goal", "flowTags"]
