"""Finding agents' transcripts, and reading them as turns and as sessions."""

import json
import os
import re
import subprocess
import sys

import pytest

from sidecar import clock
from sidecar.history.records import Failure
from sidecar.history.transcripts import items
from sidecar.history.transcripts.items import ENGINE_MARK
from sidecar.history.transcripts.reading import TranscriptReader, Turn, read_session
from sidecar.history.transcripts.sources import Source
from tests.home import write

TASK = "add the luxon package to the storefront"
RULE = "Never run yarn add here."
NOISE = "Always feed the wombat."
PROSE = "I will build it first."
ERROR = "ld: cannot find -lquokka"


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def user(content, **fields):
    return {"type": "user", "message": {"content": content}, **fields}


def assistant(*blocks):
    return {"type": "assistant", "message": {"content": list(blocks)}}


def words(text):
    return {"type": "text", "text": text}


def use(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def result(id, content, is_error=False):
    return {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation} | ({"content": content} if content else {})


def attached(prompt, **fields):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, **fields}}


def meta(**payload):
    return {"type": "session_meta", "payload": {"id": "c1", "cwd": "/srv/app", "source": "cli"} | payload}


def event(**payload):
    return {"type": "event_msg", "payload": payload}


def item(**payload):
    return {"type": "response_item", "payload": payload}


def message(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def ran(id, command, exit_code=0, output=NOISE):
    run = {"id": id, "command": ["/bin/bash", "-lc", command], "exit_code": exit_code, "aggregated_output": output}
    return event(type="item_completed", item={"type": "CommandExecution", **run})


def gemini(id, content, kind="user", **fields):
    return {"id": id, "type": kind, "content": content, **fields}


def gemini_call(id, name, output, **arguments):
    return {
        "id": id,
        "name": name,
        "args": arguments,
        "result": [{"functionResponse": {"response": {"output": output}}}],
    }


def specstory_tool(name, details):
    return (
        f'<tool-use data-tool-name="{name}"><details><summary>{name}</summary>\n\n{details}\n</details></tool-use>\n\n'
    )


CODEX_TASK = event(type="user_message", message=TASK)
GEMINI_HEADER = {"sessionId": "g1", "projectHash": "h"}
OLD_CODEX_HEADER = {"id": "c0", "timestamp": "2025-06-01T10:00:00Z", "instructions": None}
AIDER_START = "# aider chat started at 2026-02-01 10:00:00\n\n"
NOTIFICATION = "<task-notification>\n<tool-use-id>t1</tool-use-id>\n</task-notification>"
REPLY = assistant(words(PROSE))


@pytest.fixture
def saved(tmp_path):
    return lambda content, name="log": Source(write(tmp_path / name, content))


def turns(source):
    reader = TranscriptReader()
    found = [turn for turn in reader.read(source) if isinstance(turn, Turn)]
    assert reader.problems == []
    return found


def prompts(source):
    return [turn.text for turn in turns(source)]


@pytest.mark.parametrize(
    "added",
    [
        f'<teammate-message teammate_id="t">{NOISE}</teammate-message>',
        f"Operation stopped by hook: {NOISE}",
        f"Stop hook feedback:\n{NOISE}",
        f"{NOTIFICATION}\n{NOISE}",
        f"<session-start-hook>{NOISE}</session-start-hook>",
        "<tick>10:00</tick>",
        f"<goal>{NOISE}</goal>",
    ],
)
def test_what_claude_code_writes_in_the_person_s_place_is_no_prompt(saved, added):
    assert prompts(saved(lines(user(TASK), user(added), user([words(added), words(RULE)])))) == [TASK, RULE]


@pytest.mark.parametrize(
    "prompt", ["<div>Why is this red?</div>", "Never leave <goal>x</goal> empty.", "see [Image #1]"]
)
def test_markup_that_the_person_typed_stays(saved, prompt):
    assert prompts(saved(lines(user(prompt)))) == [prompt]


SAID_ONCE = {
    "queued and removed": lines(user(TASK), queue("enqueue", RULE), queue("remove"), REPLY),
    "removed at the end": lines(user(TASK), queue("enqueue", RULE), queue("remove", RULE)),
    "removed and attached": lines(user(TASK), queue("enqueue", RULE), queue("remove"), attached(RULE), REPLY),
    "attached and removed": lines(user(TASK), queue("enqueue", RULE), attached(RULE), queue("remove"), REPLY),
    "dequeued": lines(user(TASK), queue("enqueue", RULE), REPLY, queue("dequeue"), user(RULE)),
    "taken back": lines(user(TASK), queue("enqueue", NOISE), queue("popAll"), queue("enqueue", RULE), queue("remove")),
    "queued by a program": lines(
        user(TASK), queue("enqueue", NOISE), queue("remove"), attached(NOISE, origin={"kind": "channel"}), user(RULE)
    ),
    "beside a result": lines(user(TASK), user([result("1", NOISE), words(RULE)])),
    "after an image": lines(user(TASK), user([words(f"[Image #1] {RULE}"), {"type": "image"}])),
    "in VS Code": lines(user(TASK), user(RULE, entrypoint="claude-vscode", promptSource="sdk")),
    "beside half an emoji": lines(user(TASK), user([result("1", "\ud83d"), words(RULE)])),
    "in UTF-16": lines(user(TASK), user(RULE)).encode("utf-16"),
    "old Codex": lines(OLD_CODEX_HEADER, {"record_type": "state"}, message("user", TASK), message("user", RULE)),
    "Codex without events": lines(
        meta(),
        item(**message("user", f"<skill>{NOISE}</skill>")),
        item(**message("user", TASK)),
        item(**message("assistant", PROSE)),
        item(**message("user", RULE)),
    ),
    "Codex with both": lines(
        meta(), item(**message("user", TASK)), CODEX_TASK, event(type="user_message", message=RULE)
    ),
    "Gemini's history": lines(
        GEMINI_HEADER,
        gemini("1", NOISE, displayContent=TASK),
        {"$set": {"messages": [gemini("2", NOISE), gemini("3", RULE)]}},
        {"$set": {"messages": [gemini("4", NOISE), gemini("5", RULE)]}},
    ),
    "Gemini's loop": lines(
        gemini("1", TASK), gemini("2", f"System: Potential loop detected. {NOISE}"), gemini("3", RULE)
    ),
    "aider's blank": f"{AIDER_START}#### {TASK}\n\n#### <blank>\n\n#### {RULE}\n",
    "SpecStory's notification": f"_**User**_\n\n{TASK}\n\n_**User**_\n\n{NOTIFICATION}\n\n"
    f"_**Agent (m)**_\n\n{NOISE}\n\n_**User**_\n\n{RULE}\n",
}


@pytest.mark.parametrize("name", SAID_ONCE)
def test_each_prompt_is_read_once_and_nothing_else(saved, name):
    source = saved(SAID_ONCE[name])
    assert prompts(source) == [TASK, RULE]
    assert [exchange.typed for exchange in read_session(source).exchanges] == [TASK, RULE]


@pytest.mark.parametrize(
    "transcript",
    [
        lines(user(TASK, entrypoint="sdk-cli")),
        lines(user(TASK, entrypoint="sdk-py")),
        lines(meta(source="exec"), CODEX_TASK),
    ],
)
def test_a_script_s_prompt_is_history_but_no_evidence(saved, transcript):
    source = saved(transcript)
    assert prompts(source) == []
    assert read_session(source).exchanges[0].typed == TASK


@pytest.mark.parametrize(
    "transcript", [lines(user(f"{ENGINE_MARK}\n{TASK}"), REPLY), lines(meta(source={"subagent": "review"}), CODEX_TASK)]
)
def test_our_engine_s_calls_and_sub_agents_are_no_sessions(saved, transcript):
    problems = []
    assert (read_session(saved(transcript), problems), problems) == (None, [])


SCRIPT = item(
    type="custom_tool_call", name="exec", call_id="1", input='await tools.exec_command({cmd: "echo \\"a\\""})'
)


@pytest.mark.parametrize("calls", [[SCRIPT], [ran("2", 'echo "a"')], [SCRIPT, ran("2", 'echo "a"')]])
def test_a_command_of_codex_is_read_once_in_each_of_its_forms(saved, calls):
    _, *found = TranscriptReader().read(saved(lines(meta(), CODEX_TASK, *calls)))
    assert [call.command for call in found] == ['echo "a"']


PATCH = f"*** Begin Patch\n*** Update File: a.c\n+{NOISE}\n*** End Patch"
WORK = {
    "claude": lines(
        user(TASK, cwd="/srv/app"),
        assistant({"type": "thinking", "thinking": NOISE}, words(PROSE), use("1", "Bash", command="make")),
        user([result("1", ERROR, is_error=True)]),
        assistant(use("2", "Write", file_path="/srv/app/a.c", content=NOISE), use("3", "Bash", command="cat a.c")),
        user([result("2", NOISE, is_error=True), result("3", NOISE)]),
    ),
    "codex": lines(
        meta(),
        CODEX_TASK,
        item(type="reasoning", summary=[words(NOISE)]),
        event(type="agent_message", message=PROSE),
        item(**message("assistant", PROSE)),
        item(type="function_call", name="exec_command", call_id="1", arguments='{"cmd": "make"}'),
        item(type="function_call_output", call_id="1", output=f"Process exited with code 2\nOutput:\n{ERROR}"),
        item(type="custom_tool_call", name="apply_patch", call_id="2", input=PATCH),
        ran("3", "cat a.c", exit_code="0"),
    ),
    "gemini": lines(
        gemini("1", TASK),
        gemini("2", [{"text": NOISE, "thought": True}, {"text": PROSE}], "gemini"),
        gemini(
            "2",
            PROSE,
            "gemini",
            toolCalls=[
                gemini_call("a", "run_shell_command", f"Output: {ERROR}\nExit Code: 2", command="make"),
                gemini_call("b", "write_file", NOISE, file_path="a.c", content=NOISE),
                gemini_call("c", "run_shell_command", NOISE, command="cat a.c"),
            ],
        ),
    ),
    "gptme": lines(
        {"role": "user", "content": TASK},
        {"role": "assistant", "content": f"<think>{NOISE}</think>{PROSE}\n```shell\nmake\n```"},
        {"role": "system", "content": f"Ran command: `make`\n\n```stderr\n{ERROR}\n```\n\nReturn code: 2\n"},
        {"role": "assistant", "content": f"```save a.c\n```c\nx\n```\n{NOISE}\n```\n```shell\ncat a.c\n```"},
        {"role": "system", "content": f"Ran command: `cat a.c`\n\n```stdout\n{NOISE}\n```\n"},
    ),
    "aider": f"{AIDER_START}#### {TASK}\n\n{PROSE}\n\n"
    f"a.c\n```c\n<<<<<<< SEARCH\n=======\n{NOISE}\n>>>>>>> REPLACE\n```\n"
    f"a.c\n```\n{NOISE}\n```\n\n> Tokens: 1 sent\n> Applied edit to a.c\n> Running make\n> Running cat a.c\n",
    "specstory": f"_**User**_\n\n{TASK}\n\n_**Agent (m)**_\n\n<think>{NOISE}</think>\n{PROSE}\n\n"
    + specstory_tool("Bash", f"`make` \n\n```text\nExit code 2\n{ERROR}\n```")
    + specstory_tool("Edit", f"```text\nThe file a.c has been updated.\n{NOISE}\n```")
    + specstory_tool("Bash", f"`cat a.c`\n\n```text\n{NOISE}\n```"),
}


@pytest.mark.parametrize("agent", WORK)
def test_a_session_holds_prose_commands_names_and_failures_but_no_contents(saved, agent):
    session = read_session(saved(WORK[agent]))
    [exchange] = session.exchanges
    assert (session.agent, exchange.typed, exchange.said.splitlines()[0]) == (agent, TASK, PROSE)
    assert exchange.said.count(PROSE) == 1
    assert (exchange.commands, exchange.files) == (("make", "cat a.c"), ("a.c",))
    failures = [(failure.command, ERROR in failure.output) for failure in exchange.failures]
    assert failures == ([] if agent == "aider" else [("make", True)])
    assert NOISE not in repr(session)


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        (f"cat > a.c <<'EOF'\n{NOISE}\nEOF\nmake", "cat > a.c <<'EOF'\nmake"),
        (f"cat <<-END > a.c\n\t{NOISE}\n\tEND", "cat <<-END > a.c"),
        (f"cat <<EOF\nEOF is near\n{NOISE}", "cat <<EOF"),
        (f"apply_patch '{PATCH}'", "apply_patch '…'"),
        (f"echo '{NOISE}' >> a.c", "echo … >> a.c"),
        ("grep x <<< word\necho 'done' >&2", "grep x <<< word\necho 'done' >&2"),
    ],
)
def test_a_command_is_kept_without_the_text_that_it_writes(saved, command, kept):
    transcript = lines(user(TASK), assistant(use("1", "Bash", command=command)), user([result("1", ERROR, True)]))
    [exchange] = read_session(saved(transcript)).exchanges
    assert (exchange.commands, exchange.failures) == ((kept,), (Failure(kept, ERROR),))


@pytest.mark.parametrize("sentinel", ["<!-- sidecar-context -->", "[sidecar-context]"])
def test_a_guard_s_denial_is_kept_without_its_note(sentinel):
    [failure] = items.failure("touch x", f"A note guards this call.\n{sentinel}\nUse the otter script instead.")
    assert failure.output == "A note guards this call."


def test_only_the_end_of_a_failure_is_kept_and_no_word_is_cut(saved):
    output = f"{NOISE} {'x' * 700} {ERROR}"
    transcript = lines(meta(), CODEX_TASK, ran("1", "make", 2, output))
    assert read_session(saved(transcript)).exchanges[0].failures == (Failure("make", ERROR),)


def timed(own_id, *prompts, day=1):
    return [
        user(prompt, sessionId=own_id, uuid=f"{own_id}-{number}", timestamp=f"2026-01-{day:02}T10:{number:02}:00Z")
        for number, prompt in enumerate(prompts)
    ]


def test_a_session_keeps_its_id_when_it_grows_moves_or_is_read_by_another_process(saved):
    first = read_session(saved(lines(*timed("a", TASK))))
    source = saved(lines(*timed("a", TASK, RULE)), "elsewhere/renamed.jsonl")
    program = (
        "import sys, pathlib; from sidecar.history.transcripts import reading, sources;"
        "session = reading.read_session(sources.Source(pathlib.Path(sys.argv[1])));"
        "print(session.id, session.exchanges[0].id)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, source.path], text=True)
    assert printed.split() == [first.id, first.exchanges[0].id]
    assert re.fullmatch(r"\w{10}", first.id)
    assert next((turn.session, turn.id) for turn in turns(source)) == (first.id, first.exchanges[0].id)


@pytest.mark.parametrize("copied_as", ["a", "b"])
def test_a_fork_is_another_session_whose_copied_turns_keep_their_ids(saved, copied_as):
    original = turns(saved(lines(*timed("a", TASK, RULE)), "a"))
    copied = timed(copied_as, TASK, RULE)
    copied[-1]["timestamp"] = "2026-01-09T00:00:00Z"
    fork = turns(saved(lines(*copied, *timed("b", "go on", day=9)), "b"))
    assert [turn.id for turn in fork[:2]] == [turn.id for turn in original]
    assert fork[0].session != original[0].session


def test_the_same_words_said_again_are_another_turn(saved):
    sources = [
        saved(lines(*timed("a", RULE, RULE, RULE)), "a"),
        saved(lines(*timed("b", RULE, day=2)), "b"),
        saved(lines(user(RULE), user(RULE), user(RULE)), "c"),
        saved(lines(user(RULE)), "d"),
    ]
    assert len({turn.id for source in sources for turn in turns(source)}) == 8


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("2025-06-01_10-30Z-luxon.md", ""),
        ("a.md", "# Luxon (2025-06-01 10:30Z)"),
        ("a.md", "# 2025-06-01 12:30:00+0200"),
    ],
)
def test_a_specstory_file_has_its_own_date(saved, name, title):
    source = saved(f"<!-- Generated by SpecStory -->\n\n{title}\n\n_**User**_\n\n{TASK}\n", name)
    assert turns(source)[0].at == read_session(source).at == clock.parse_time("2025-06-01T10:30Z")


@pytest.mark.parametrize(
    ("transcript", "reason"),
    [
        (lines(meta(), event(type="a_new_kind_of_prompt"), event(type="agent_message", message=PROSE)), "no prompt"),
        (lines(REPLY, {"type": "user", "message": {"parts": [TASK]}}), "1 line(s) could not be read"),
        ("Dear diary", "not a transcript"),
    ],
)
def test_a_transcript_that_gives_no_prompts_is_named(saved, transcript, reason):
    source = saved(transcript, "a.jsonl")
    problems = []
    assert read_session(source, problems) is None
    assert [(problem.path, reason in problem.reason) for problem in problems] == [(str(source.path), True)]


def found(home, cwd):
    return home.json("learn", "--dry-run", cwd=cwd)["prompts"]


def write_claude(home, folder, slug=None):
    slug = slug or re.sub(r"[^A-Za-z0-9]", "-", str(folder))
    write(home.root / f".claude/projects/{slug}/a.jsonl", lines(user(TASK, cwd=str(folder))))


def test_a_worktree_of_a_bare_repository_finds_no_neighbour_s_sessions(home):
    code = home.root / "code"
    home.git("init")
    home.git("commit", "--allow-empty", "-m", "Start")
    home.git("clone", "--bare", home.cwd, code / "shop.git")
    home.git("worktree", "add", code / "shop", cwd=code / "shop.git")
    write_claude(home, code / "shop")
    write_claude(home, code / "payroll")
    assert found(home, code / "shop") == 1


def test_claude_code_s_folder_is_found_for_a_path_with_an_emoji_or_of_great_length(home):
    start = re.sub(r"[^A-Za-z0-9]", "-", str(home.root))
    slugs = {"a🛒b": f"{start}-a--b", "x" * 220: f"{start}-{'x' * 220}"[:200] + "-1k9z"}
    for name, slug in slugs.items():
        os.mkdir(home.root / name)
        write_claude(home, home.root / name, slug)
        assert found(home, home.root / name) == 1


def test_codex_s_archived_old_and_removed_worktrees_rollouts_are_found_and_no_others(home):
    home.git("init")
    home.git("remote", "add", "origin", "git@example.com:acme/shop.git")
    ours = {"repository_url": "https://example.com/acme/shop"}
    theirs = {"repository_url": "https://example.com/acme/payroll"}
    place = f"<environment_context><cwd>{home.cwd}</cwd></environment_context>"
    sessions = home.root / ".codex/sessions"
    write(sessions / "rollout-a.jsonl", lines(meta(cwd=str(home.root / "gone"), git=theirs), CODEX_TASK))
    write(sessions / "rollout-b.jsonl", lines(meta(cwd=str(home.bundle), git=ours), CODEX_TASK))
    write(sessions / "rollout-c.jsonl", lines(OLD_CODEX_HEADER, message("user", TASK)))
    write(sessions / "rollout-d.jsonl", lines(meta(cwd=str(home.root / "gone"), git=ours), CODEX_TASK))
    write(sessions / "rollout-e.jsonl", lines(OLD_CODEX_HEADER, message("user", place), message("user", RULE)))
    write(home.root / ".codex/archived_sessions/rollout-f.jsonl", lines(meta(cwd=str(home.cwd)), CODEX_TASK))
    assert found(home, home.cwd) == 3
