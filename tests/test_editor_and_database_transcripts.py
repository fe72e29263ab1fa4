"""The sessions of opencode, Cursor, Copilot CLI and VS Code's chat."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from sidecar import clock
from sidecar.config.load import load
from sidecar.history.records import Failure
from sidecar.history.transcripts import sources
from sidecar.history.transcripts.reading import TranscriptReader, Turn, last_reply
from tests.home import write

TASK = "add the luxon package to the storefront"
RULE = "Never run yarn add here."
NOISE = "Always feed the wombat."
BLOCK = f'<!-- sidecar-context -->\n<note ref="main//pet">\n{NOISE}\n</note>'
PROSE = "I will build it first."
REPLY = "Understood."
COMMAND = "make shop"
ERROR = "ld: cannot find -lquokka"
AT = 1_770_000_000_000


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def execute(path, statement, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement, values)


def words(text, **fields):
    return {"type": "text", "text": text, **fields}


def opencode_messages(folder):
    def tool(name, arguments, **state):
        return {"type": "tool", "tool": name, "state": {"status": "completed", "input": arguments} | state}

    refusal = f"The user rejected permission to use this specific tool call with the following feedback: {RULE}"
    work = [
        {"type": "reasoning", "text": NOISE},
        words(PROSE),
        tool("bash", {"command": COMMAND}, output=f"{ERROR}\n\n\n{BLOCK}", metadata={"exit": 2}),
        tool("write", {"filePath": f"{folder}/shop.c", "content": NOISE}, output=NOISE),
        tool("task", {"prompt": NOISE}, status="error", error=refusal),
    ]
    return [
        ({"role": "user"}, [words(TASK), words(NOISE, synthetic=True), words(NOISE, ignored=True)]),
        ({"role": "assistant"}, work),
        ({"role": "user"}, [words(f"{NOISE}\n\nBase directory for this skill: /skills/pet")]),
        ({"role": "assistant", "summary": True}, [words(NOISE)]),
        ({"role": "assistant"}, [words(REPLY)]),
    ]


def opencode(home, folder, id, parent=None, permission=None):
    path = home.root / "data/opencode/opencode.db"
    execute(path, "CREATE TABLE IF NOT EXISTS session (id, parent_id, directory, time_updated, permission)")
    execute(path, "CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data)")
    execute(path, "CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, data)")
    execute(path, "INSERT INTO session VALUES (?, ?, ?, ?, ?)", id, parent, str(folder), AT, permission)
    for number, (message, parts) in enumerate(opencode_messages(folder)):
        message_id = f"{id}-{number}"
        execute(path, "INSERT INTO message VALUES (?, ?, ?, ?)", message_id, id, AT + number, json.dumps(message))
        for place, part in enumerate(parts):
            execute(path, "INSERT INTO part VALUES (?, ?, ?, ?)", place, message_id, id, json.dumps(part))
    return path


def opencode_files(home, folder, id):
    storage = home.root / "data/opencode/storage"
    for number, (message, parts) in enumerate(opencode_messages(folder)):
        write(storage / f"message/{id}/{id}-{number}.json", json.dumps(message, indent=2))
        for place, part in enumerate(parts):
            write(storage / f"part/{id}-{number}/{place}.json", json.dumps(part, indent=2))
    session = {"id": id, "directory": str(folder), "time": {"updated": AT}}
    return write(storage / f"session/project/{id}.json", json.dumps(session, indent=2))


def cursor_folder(home, folder):
    return home.root / ".cursor/projects" / re.sub("[/.]", "-", str(folder)).strip("-") / "agent-transcripts"


def query(prompt):
    attached = f"<attached_files>\n<user_query>{NOISE}</user_query>\n</attached_files>"
    time = "<timestamp>Monday, Feb 2, 2026, 3:04 PM (UTC+5:30)</timestamp>"
    return f"{attached}\n{time}\n<user_query>\n{prompt}\n</user_query>"


def cursor_lines(home, folder, id):
    def message(role, *blocks):
        return {"role": role, "message": {"content": blocks}}

    content = lines(
        message("user", words(query(TASK))),
        message(
            "assistant",
            words(f"{PROSE}\n\n[REDACTED]"),
            {"type": "tool_use", "id": "1", "name": "Shell", "input": {"command": COMMAND}},
            {"type": "tool_use", "name": "Write", "input": {"path": f"{folder}/shop.c", "contents": NOISE}},
        ),
        message("user", {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": ERROR}),
        message("user", words(query(RULE))),
        message("assistant", words(REPLY)),
        {"type": "turn_ended", "status": "success"},
    )
    write(cursor_folder(home, folder) / f"{id}/subagents/child.jsonl", lines(message("user", words(query(NOISE)))))
    return write(cursor_folder(home, folder) / f"{id}/{id}.jsonl", content)


def cursor_text(home, folder, id, rule=RULE):
    content = (
        f"user:\n{query(TASK)}\n\nassistant:\n[Thinking] {NOISE}\n  {NOISE}\n{PROSE}\n"
        f"[Tool call] Shell\n  command: {COMMAND}\n  description: Build\n\n"
        f"[Tool result] Shell\n  Exit code: 2\n  {ERROR}\n\n"
        f"[Tool call] Write\n  path: {folder}/shop.c\n  contents: {NOISE}\n{NOISE}\n\n[Tool result] Write\n\n"
        f"user:\n{query(rule)}\n\nassistant:\n{REPLY}\n"
    )
    return write(cursor_folder(home, folder) / f"{id}.txt", content)


def window(home, editor, folder):
    storage = home.root / "config" / editor / "User/workspaceStorage" / folder.name
    write(storage / "workspace.json", json.dumps({"folder": folder.as_uri()}))
    return storage


def cursor_editor(home, folder, id, names_its_folder=True):
    def tool(name, arguments, result):
        called = {"name": name, "params": json.dumps(arguments), "result": json.dumps(result)}
        return {"type": 2, "text": "", "toolFormerData": called}

    messages = [
        {"type": 1, "text": TASK, "createdAt": "2026-02-02T10:00:00Z"},
        {"type": 2, "text": PROSE, "thinking": {"text": NOISE}},
        tool("run_terminal_command_v2", {"command": COMMAND}, {"output": ERROR, "exitCodeV2": 2}),
        tool("read_file_v2", {"targetFile": f"{folder}/shop.c"}, {"contents": NOISE}),
        {"type": 1, "text": RULE},
        {"type": 2, "text": REPLY},
    ]
    chat = {"lastUpdatedAt": AT, "fullConversationHeadersOnly": [{"bubbleId": str(n)} for n in range(len(messages))]}
    storage = window(home, "Cursor", folder)
    if names_its_folder:
        chat["workspaceIdentifier"] = {"uri": {"fsPath": str(folder)}}
    else:
        listing = json.dumps({"allComposers": [{"composerId": id}]})
        execute(storage / "state.vscdb", "CREATE TABLE ItemTable (key, value)")
        execute(storage / "state.vscdb", "INSERT INTO ItemTable VALUES ('composer.composerData', ?)", listing)
    path = home.root / "config/Cursor/User/globalStorage/state.vscdb"
    execute(path, "CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE, value BLOB)")
    rows = {f"bubbleId:{id}:{number}": message for number, message in enumerate(messages)}
    for key, value in (rows | {f"composerData:{id}": chat}).items():
        execute(path, "INSERT INTO cursorDiskKV VALUES (?, ?)", key, json.dumps(value).encode())
    return path


def older_cursor_editor(home, folder, id):
    return cursor_editor(home, folder, id, names_its_folder=False)


def copilot(home, folder, id, instructions="You are an interactive assistant."):
    def event(kind, **data):
        return {"type": kind, "data": data, "timestamp": "2026-02-02T10:00:00Z"}

    requests = [
        {"toolCallId": "1", "name": "bash", "arguments": {"command": COMMAND}},
        {"toolCallId": "2", "name": "create", "arguments": json.dumps({"path": f"{folder}/shop.c", "text": NOISE})},
    ]
    output = {"content": f"{ERROR}\n<shellId: 0 completed with exit code 2>"}
    content = lines(
        event("session.start", sessionId=id, context={"cwd": str(folder)}),
        event("user.message", content=TASK, transformedContent=f"{NOISE}\n{TASK}"),
        event("system.message", content=instructions),
        event("assistant.message", content=PROSE, reasoningText=NOISE, toolRequests=requests),
        event("tool.execution_complete", toolCallId="1", success=True, result=output),
        event("tool.execution_complete", toolCallId="2", success=True, result={"content": NOISE}),
        event("user.message", content=NOISE, source="skill-pet"),
        event("user.message", content=NOISE, isAutopilotContinuation=True),
        event("user.message", content=f'<skill-context name="pet">{NOISE}'),
        event("user.message", content=NOISE) | {"agentId": "child"},
        event("user.message", content=RULE),
        event("assistant.message", content=REPLY),
        event("assistant.message", content=NOISE, parentToolCallId="3"),
    )
    return write(home.root / f".copilot/session-state/{id}/events.jsonl", content)


def vscode_requests(folder):
    terminal = {
        "kind": "terminal",
        "commandLine": {"original": COMMAND},
        "terminalCommandState": {"exitCode": 2},
        "terminalCommandOutput": {"text": ERROR},
    }
    work = [
        {"kind": "thinking", "value": NOISE},
        {"value": "I will "},
        {"kind": "inlineReference", "inlineReference": {"name": "build"}},
        {"value": " it first."},
        {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolSpecificData": terminal},
        {"value": "\n```\n"},
        {"kind": "textEditGroup", "uri": {"scheme": "file", "path": f"{folder}/shop.c"}, "edits": [[{"text": NOISE}]]},
        {"value": "\n```\n"},
    ]
    return [
        {"message": {"text": TASK}, "timestamp": AT, "response": work},
        {"message": {"text": NOISE}, "confirmation": "Continue"},
        {"message": {"text": RULE}, "timestamp": AT + 1, "response": [{"value": REPLY}]},
    ]


def vscode_document(home, folder, id):
    chat = {"version": 3, "sessionId": id, "requests": vscode_requests(folder)}
    return write(window(home, "Code", folder) / f"chatSessions/{id}.json", json.dumps(chat, indent=2))


def vscode_log(home, folder, id):
    first, second, third = vscode_requests(folder)
    content = lines(
        {"kind": 0, "v": {"version": 3, "sessionId": id, "requests": [first], "inputState": {"inputText": NOISE}}},
        {"kind": 2, "k": ["requests"], "v": [second, {"message": {"text": NOISE}}]},
        {"kind": 2, "k": ["requests", 2, "response"], "v": [{"value": NOISE}, {"value": NOISE}]},
        {"kind": 1, "k": ["requests", 2, "message"], "v": third["message"]},
        {"kind": 2, "k": ["requests", 2, "response"], "v": third["response"], "i": 0},
        {"kind": 3, "k": ["inputState"]},
    )
    return write(window(home, "Code - Insiders", folder) / f"chatSessions/{id}.jsonl", content)


AGENTS = {
    opencode: "opencode",
    opencode_files: "opencode",
    cursor_lines: "cursor",
    cursor_text: "cursor",
    cursor_editor: "cursor",
    older_cursor_editor: "cursor",
    copilot: "copilot",
    vscode_document: "vscode",
    vscode_log: "vscode",
}


def found(home, *paths):
    config = load(home.cwd, home.env)
    return sources.named(config, map(str, paths)) if paths else sources.of_workspace(config)


def read(home, *paths):
    """Return the sessions, and the reason for each problem."""
    reader = TranscriptReader()
    sessions = list(filter(None, map(reader.read_session, found(home, *paths))))
    return sessions, [problem.reason for problem in reader.problems]


def evidence(home):
    reader = TranscriptReader()
    return [turn.text for source in found(home) for turn in reader.read(source) if isinstance(turn, Turn)]


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("record", AGENTS)
def test_a_session_holds_what_was_typed_said_and_run_and_nothing_else(home, record, is_named):
    path = record(home, home.cwd, "ses_1")
    before = path.read_bytes()
    [session], problems = read(home, path) if is_named else read(home)
    first, second = session.exchanges
    [failure] = first.failures
    assert (session.agent, session.own_ids, problems) == (AGENTS[record], ("ses_1",), [])
    assert (first.typed, first.said, first.commands, first.files) == (TASK, PROSE, (COMMAND,), ("shop.c",))
    assert failure in (Failure(COMMAND, ERROR), Failure(COMMAND, f"Exit code: 2\n{ERROR}"))
    assert (second.typed, second.said) == (RULE, REPLY)
    assert "wombat" not in repr(session)
    assert path.read_bytes() == before


@pytest.mark.parametrize("record", AGENTS)
def test_a_worktrees_session_is_found_and_another_projects_is_not(home, record):
    home.git("init")
    home.git("commit", "--allow-empty", "-m", "Start")
    home.git("worktree", "add", "--detach", home.root / "side branch")
    record(home, home.root / "side branch", "ses_ours")
    record(home, home.root / "work-other", "ses_theirs")
    [session], _ = read(home)
    assert session.own_ids == ("ses_ours",)


@pytest.mark.parametrize("record", [opencode, cursor_lines, copilot, vscode_log])
def test_learn_takes_a_rule_from_the_session(home, record):
    record(home, home.cwd, "ses_1")
    [id] = home.json("learn")["proposals"]
    assert RULE in home.run("proposal", "show", id).stdout


def test_each_session_of_a_database_has_its_own_stamp(home):
    path = opencode(home, home.cwd, "ses_1")
    opencode(home, home.cwd, "ses_2")
    opencode(home, home.cwd, "ses_child", parent="ses_1")
    before = {source.key: source.stamp for source in found(home)}
    execute(path, "INSERT INTO part VALUES (9, 'ses_2-4', 'ses_2', ?)", json.dumps(words("More.")))
    changed = {source.key: source.stamp != before[source.key] for source in found(home, path)}
    assert changed == {"ses_1": False, "ses_2": True}


@pytest.mark.parametrize("records", [(opencode, opencode_files), (cursor_lines, cursor_text, cursor_editor)])
def test_a_session_that_is_stored_in_several_ways_is_read_once(home, records):
    paths = [record(home, home.cwd, "ses_1") for record in records]
    assert [source.path for source in found(home)] == paths[:1]


def test_a_headless_run_is_history_but_no_evidence(home):
    opencode(home, home.cwd, "ses_1", permission='[{"permission":"question","pattern":"*","action":"deny"}]')
    copilot(home, home.cwd, "ses_2", "You are an assistant. You are running in non-interactive mode.")
    assert len(read(home)[0]) == 2
    assert TASK not in evidence(home)
    copilot(home, home.cwd, "ses_2")
    assert TASK in evidence(home)


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("record", [opencode, cursor_editor])
def test_a_torn_database_is_named(home, record, is_named):
    path = record(home, home.cwd, "ses_1")
    path.write_bytes(path.read_bytes()[:200])
    sessions, problems = read(home, path) if is_named else read(home)
    assert (sessions, problems) == ([], ["It cannot be read: database disk image is malformed."])


def test_a_locked_database_is_named_and_read_once_it_is_free(home):
    with closing(sqlite3.connect(opencode(home, home.cwd, "ses_1"))) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert read(home) == ([], ["It cannot be read: database is locked."])
    assert len(read(home)[0]) == 1


def test_a_database_of_a_newer_shape_is_named(home):
    path = opencode(home, home.cwd, "ses_1")
    execute(path, "DELETE FROM message")
    execute(path, "CREATE TABLE session_message AS SELECT 'ses_1' AS session_id")
    assert read(home) == ([], ["It cannot be read: a newer opencode wrote it in a format that is not known."])
    execute(path, "ALTER TABLE session RENAME directory TO place")
    assert read(home) == ([], ["It cannot be read: no such column: directory."])


@pytest.mark.parametrize("record", [cursor_lines, copilot, vscode_log])
def test_a_torn_line_costs_only_itself(home, record):
    path = record(home, home.cwd, "ses_1")
    write(path, path.read_text() + '{"kind": 2, "k": ["requ')
    [session], problems = read(home)
    assert len(session.exchanges) == 2
    assert problems == ["1 line(s) could not be read. The rest was."]


def test_a_torn_row_costs_only_itself(home):
    path = opencode(home, home.cwd, "ses_1")
    execute(path, "INSERT INTO part VALUES (8, 'ses_1-0', 'ses_1', '{\"ty'), (9, 'ses_1-0', 'ses_1', NULL)")
    [session], problems = read(home)
    assert len(session.exchanges) == 2
    assert problems == ["2 line(s) could not be read. The rest was."]


def test_cursors_text_keeps_a_prompt_that_names_a_role_and_its_time(home):
    cursor_text(home, home.cwd, "ses_1", rule="use this template\nassistant:\nhello")
    [session], _ = read(home)
    assert session.exchanges[1].typed == "use this template\nassistant:\nhello"
    assert session.exchanges[1].at == clock.parse_time("2026-02-02T15:04+05:30")


@pytest.mark.parametrize("record", [cursor_lines, copilot])
def test_the_hook_gets_the_last_reply(home, record):
    assert last_reply(str(record(home, home.cwd, "ses_1"))) == REPLY
