"""Learning from past sessions, and back-testing a proposal on them."""

import hashlib
import json
import os
import re
import sys

import pytest

from sidecar.history.transcripts.streams import zstd
from sidecar.learn.orders import standing_orders
from tests.engine import completion
from tests.home import eventually, snapshot, write
from tests.systems import skip_on_windows
from tests.test_actions import call
from tests.test_agent_hook import ask, context
from tests.test_mcp import connected

RULE = "Never run yarn add here. Always use bun, because the lockfile is bun's."
TASK = "add the luxon package to the storefront"
NOISE = "Always feed the wombat."
TOKEN = "ghp_" + "a1B2" * 9


def lines(*entries):
    return "".join(json.dumps(each) + "\n" for each in entries)


def claude(*said, day=1, cwd="/srv/app"):
    """A string is typed, and a list holds a shell command."""

    def entry(number, each):
        content = [{"type": "tool_use", "name": "Bash", "input": {"command": each[0]}}] if type(each) is list else each
        kind, at = "assistant" if type(each) is list else "user", f"2026-01-{day:02}T10:{number:02}:00Z"
        return {"type": kind, "message": {"content": content}, "timestamp": at, "cwd": cwd}

    return lines(*(entry(*each) for each in enumerate(said)))


def codex(cwd="/srv/app"):
    return lines(
        {"type": "session_meta", "payload": {"cwd": cwd, "source": "cli"}},
        {"type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"text": NOISE}]}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": TASK}},
        {"type": "event_msg", "payload": {"type": "agent_message", "message": NOISE}},
        {"payload": {"type": "function_call", "name": "exec_command", "arguments": '{"cmd": "yarn add luxon"}'}},
        {"type": "event_msg", "payload": {"item": {"type": "UserMessage", "content": [{"text": RULE}]}}},
        {"type": "compacted", "payload": {"message": NOISE}},
    )


GEMINI = [
    {"id": "1", "type": "user", "content": [{"text": TASK}, {"text": f"<hook_context>{NOISE}</hook_context>"}]},
    {"id": "2", "type": "gemini", "content": NOISE},
    {"id": "2", "type": "gemini", "toolCalls": [{"name": "run_shell_command", "args": {"command": "yarn add luxon"}}]},
    {"id": "3", "type": "user", "content": [{"functionResponse": {"response": {"output": NOISE}}}]},
    {"id": "4", "type": "user", "content": NOISE, "displayContent": RULE},
    {"id": "5", "type": "user", "content": RULE},
]
REFUSED = {
    "type": "tool_result",
    "is_error": True,
    "content": f"The user doesn't want to proceed. the user said:\n{RULE}",
}
FORMATS = {
    "claude": claude(TASK, ["yarn add luxon"], "[Request interrupted by user]")
    + lines(
        {"type": "user", "message": {"content": [REFUSED]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": NOISE}]}},
        {"type": "user", "message": {"content": f"<system-reminder>{NOISE}</system-reminder>"}},
        *({"type": "user", "message": {"content": NOISE}, key: True} for key in ("isMeta", "isSidechain")),
    ),
    "codex": codex(),
    "gemini": lines({"sessionId": "s", "projectHash": "h"}, *GEMINI, {"$set": {"messages": [{"content": NOISE}]}}),
    "old gemini": json.dumps({"sessionId": "s", "projectHash": "h", "messages": GEMINI}, indent=2),
    "gptme": lines(
        {"role": "system", "content": NOISE},
        {"role": "user", "content": f"{TASK}\n\n````notes.md\n{NOISE}\n````"},
        {"role": "assistant", "content": f"{NOISE}\n```shell\nyarn add luxon\n```"},
        {"role": "user", "content": RULE},
    ),
    "aider": f"# aider chat started at 2026-02-01 10:00:00\n\n#### /architect {TASK}\n\n#### {TASK}\n\n{NOISE}\n\n"
    f"> Tokens: 1 sent\n\n#### {NOISE}\n\n> Running yarn add luxon\n\n#### {RULE}  \n",
    "specstory": f"_**User**_\n\n{TASK}\n\n---\n\n_**Agent (m)**_\n\n"
    f'<tool-use data-tool-name="Bash"><details><summary>Bash</summary>\n\n`yarn add luxon`\n\n_**User**_\n{NOISE}\n'
    f"</details></tool-use>\n\n_**User**_\n\n{RULE}\n\n_**User**_\n\n<!-- sidecar-context -->\n{NOISE}\n",
}


def session(home, *said, day=1, name=None):
    return write(home.root / f"logs/{name or day}.jsonl", claude(*said, day=day))


def learn(home, *flags):
    return home.json("learn", home.root / "logs", *flags)


def pending(home):
    return home.json("proposal", "list", "--detail")["proposals"]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("saved", [str.encode, lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode()])
def test_only_what_was_typed_becomes_a_finished_note(home, name, saved):
    path = write(home.root / "log", saved(FORMATS[name]))
    server = home.serve()
    result = server.call("session/learn", paths=[str(path)])
    assert (result["sessions"], result["prompts"], result["skipped"]) == (1, 2, [])
    made = server.call("proposal/show", id=result["proposals"][0])
    assert [each["text"] for each in result["candidates"]] == [RULE]
    assert [(each["source"], each["turn"], each["quote"]) for each in made["evidence"]] == [(str(path), 2, RULE)]
    assert all(each in made["content"] for each in ("genre: rule", "commands: [", RULE))
    assert "guard" not in made["content"] and made["suggestedGuard"] == "deny"
    server.call("proposal/accept", id=made["id"])
    assert RULE in server.call("context/explain", command="yarn add x")["text"]


@pytest.mark.parametrize(
    "prompt",
    [
        "never mind, go on",
        "why does it always fail?",
        "the spinner never stopped",
        "don't touch the footer for now",
        'it printed "Always restart the daemon"',
        "fix this:\n```\nAlways call close()\n```",
    ],
)
def test_what_is_not_plainly_lasting_gives_silence(prompt):
    assert not list(standing_orders(prompt))


def test_this_workspace_s_sessions_are_found_and_no_others(home):
    root, slug = str(home.cwd), re.sub(r"[^A-Za-z0-9]", "-", str(home.cwd))
    write(home.root / f".claude/projects/{slug}/a.jsonl", claude(TASK, RULE, cwd=root))
    write(home.root / f".claude/projects/{slug}-2/a.jsonl", claude(NOISE, cwd=f"{root}-2"))
    write(home.root / ".codex/sessions/2026/rollout-a.jsonl.zst", zstd.compress(codex(root).encode()))
    write(home.root / ".codex/sessions/2026/rollout-b.jsonl", codex())
    write(home.root / ".gemini/tmp/work/.project_root", root)
    write(home.root / ".gemini/tmp/work/chats/session-a.jsonl", FORMATS["gemini"])
    write(
        home.root / f".gemini/tmp/{hashlib.sha256(root.encode()).hexdigest()}/chats/session-b.json",
        FORMATS["old gemini"],
    )
    write(home.root / "data/gptme/logs/a/config.toml", f'[chat]\nworkspace = "{root}"')
    write(home.root / "data/gptme/logs/a/conversation.jsonl", FORMATS["gptme"])
    write(home.cwd / ".aider.chat.history.md", FORMATS["aider"])
    write(home.cwd / ".specstory/history/a.md", FORMATS["specstory"])
    result = home.json("learn")
    assert (result["sessions"], result["prompts"], len(result["proposals"])) == (7, 14, 1)
    assert len(pending(home)[0]["evidence"]) == 7


def test_nothing_is_read_or_kept_before_the_person_asks(home):
    write(home.cwd / ".specstory/history/a.md", FORMATS["specstory"])
    home.run("init", "--yes", "--no-model")
    assert "sidecar learn" in home.run("session", "turns", status=1).stderr
    before = snapshot(home.root / "data")
    assert home.json("learn", "--dry-run")["candidates"]
    assert (snapshot(home.root / "data"), pending(home)) == (before, [])
    home.run("task", "add", "nightly", "--preset", "learn")
    home.run("task", "run", "nightly")
    assert len(pending(home)) == 1


def test_only_what_is_new_is_read_and_a_fork_counts_once(home):
    path = session(home, TASK, RULE)
    assert (learn(home)["prompts"], learn(home)["prompts"]) == (2, 0)
    session(home, TASK, RULE, "thanks")
    assert learn(home)["prompts"] == 1
    write(path, claude("start again", RULE.lower(), day=2))
    assert (learn(home)["prompts"], len(pending(home))) == (2, 1)
    for name in ("a", "b"):
        session(home, "Always sign your commits with gpg.", day=3, name=name)
    assert [len(each["evidence"]) for each in learn(home)["candidates"]] == [1]


def test_a_torn_line_costs_itself_and_a_bad_file_is_named(home):
    skip_on_windows("named pipes among files")
    write(
        home.root / "logs/a.jsonl",
        '{"torn\n' + claude(TASK) + '{"type": "user", "message": {"content": [7]}, "origin": 1}\n[]\n' + claude(RULE),
    )
    write(home.root / "logs/b.jsonl", b"\0\xff" * 50)
    os.mkfifo(home.root / "logs/c.jsonl")
    result = home.json("learn", home.root / "logs", home.root / "gone")
    assert len(result["proposals"]) == 1
    assert sorted(os.path.basename(each["path"]) for each in result["skipped"]) == [
        "a.jsonl",
        "b.jsonl",
        "c.jsonl",
        "gone",
    ]


def test_the_commonest_come_first_and_the_rest_wait_for_the_next_run(home):
    session(home, "Always sign your commits with gpg.", RULE, "Never deploy on a Friday.")
    session(home, RULE, day=2)
    assert len(learn(home, "--limit", "1")["proposals"]) == 1
    assert [len(each["evidence"]) for each in pending(home)] == [2]
    assert len(learn(home)["proposals"]) == 2


def test_an_engine_s_lessons_pass_the_same_validator_and_no_credential_leaves(home, engine):
    session(home, f"my key is {TOKEN}", "why are we using node?", f"Always log in with {TOKEN} first.")
    good = {
        "rule": "Run scripts with bun.",
        "quotes": [{"id": 1, "quote": "why are we using node?"}],
        "commands": ["*"],
    }
    made_up = {"rule": "Always deploy on Fridays.", "quotes": [{"id": 0, "quote": "deploy on Fridays"}]}
    leaky = {"rule": "Log in first, always.", "quotes": [{"id": 2, "quote": TOKEN}]}
    engine.answer(learn={"lessons": [good, made_up, leaky]})
    dry = learn(home, "--dry-run")
    assert (dry["candidates"], engine.requests) == ([], [])
    result = learn(home)
    assert [each["text"] for each in result["candidates"]] == ["Run scripts with bun."]
    assert len(result["skipped"]) == 2 and engine.url in result["warnings"][0]
    assert "commands" not in pending(home)[0]["content"]
    kept = json.dumps([engine.requests, result, dry]).encode() + b"".join(snapshot(home.root / "state").values())
    assert TOKEN.encode() not in kept
    assert (learn(home)["warnings"], len(engine.requests)) == ([], 1)


@pytest.mark.parametrize("reply", [completion("no json"), completion({"lessons": 7}), (500, {}, {})])
def test_the_rules_stand_in_for_a_bad_reply(home, engine, reply):
    session(home, RULE)
    engine.script = lambda request: reply
    result = learn(home)
    assert len(result["proposals"]) == 1 and result["skipped"]


def test_calls_are_capped_and_the_rest_waits(home, engine):
    session(home, *(f"step number {each}" for each in range(40)))
    engine.answer(learn={"lessons": []})
    learn(home, "--max-engine-calls", "1")
    assert (len(engine.requests), learn(home)["prompts"], len(engine.requests)) == (1, 15, 2)


def test_an_engine_may_be_a_command_whose_sessions_are_never_learned_from(home):
    reply = {"lessons": [{"rule": "Run scripts with bun.", "quotes": [{"id": 0, "quote": "using node"}]}]}
    script = f"""import json, os, sys
assert os.environ["SIDECAR_ENGINE_CALL"] and not os.listdir()
said = [sys.stdin.read(), {NOISE!r}]
log = open({str(home.root / "logs/own.jsonl")!r}, "w")
log.write("\\n".join(json.dumps({{"role": "user", "content": each}}) for each in said))
print({json.dumps(reply)!r})"""
    home.configure(f"[engines.agent]\ncommand = {json.dumps([sys.executable, '-c', script])}")
    session(home, "why are we using node?")
    assert (len(learn(home)["proposals"]), learn(home)["prompts"]) == (1, 0)
    home.configure('[engines.agent]\ncommand = ["sleep", "60"]\ntimeoutSeconds = 0.2')
    assert "no answer within" in home.run("doctor").stdout
    home.write("port.md", "The pelican gateway listens on port 7411.")
    home.env["SIDECAR_ENGINE_CALL"] = "1"
    assert (ask(home), home.json("inject", "pelican gateway port")["text"]) == ({}, "")


def test_the_agent_in_the_session_works_through_batches(home):
    session(home, "why are we using node?", *(f"step number {each}" for each in range(30)))
    learn(home)
    with connected(home) as agent:
        first = agent.call("learn")
        assert first["turns"][0]["typed"] == "why are we using node?" and "quotes" in first["instructions"]
        found = [{"rule": "Run scripts with bun.", "quotes": [{"id": 0, "quote": "using node"}]}, {"rule": 7}]
        second = agent.call("learn", lessons=found)
        assert (len(second["proposals"]), len(second["skipped"]), len(second["turns"])) == (1, 1, 6)
        assert agent.call("learn", lessons=[])["turns"] == []


def test_the_hook_suggests_a_proposal_once_a_session(home):
    said = [context(ask(home, prompt=each)) for each in (TASK, RULE, RULE)]
    assert ["propose" in each for each in said] == [False, True, False]
    home.configure("[learn]\nnudge = false")
    assert ask(home, prompt=RULE, session_id="other") == {}


@pytest.mark.usefixtures("either_mode")
def test_impact_replays_with_and_without_the_change_and_records_nothing(home):
    asked = "which port does the pelican gateway listen on"
    home.write("port.md", "The pelican gateway listens on port 7411.")
    session(home, asked, ["yarn add a"], ["ls"], "thanks", ["yarn add b"], asked)
    server, paths = home.serve(), [str(home.root / "logs")]
    content = "---\ncommands: [yarn add]\nguard: deny\n---\nUse bun."
    guard = server.call("proposal/create", kind="create", ref="bun", content=content)["id"]
    retire = server.call("proposal/create", kind="retire", ref="port", reason="Gone.")["id"]
    result = server.call("proposal/impact", id=guard, paths=paths)
    assert (result["prompts"], result["actions"], result["losses"]) == (3, 3, [])
    assert [(each["turn"], each["text"]) for each in result["gains"]] == [(1, "yarn add a"), (2, "yarn add b")]
    assert "stopped 2" in result["summary"]
    assert [each["text"] for each in server.call("proposal/impact", id=retire, paths=paths)["losses"]] == [asked]
    server.call("proposal/accept", id=retire)
    new = server.call("proposal/create", kind="create", ref="new", content="The pelican gateway listens on port 7412.")
    assert [each["turn"] for each in server.call("proposal/impact", id=new["id"], paths=paths)["gains"]] == [1]
    assert (server.call("context/receipts")["receipts"], server.call("context/inject", prompt=asked)["text"]) == (
        [],
        "",
    )


def test_stats_count_the_correction_before_and_since_and_the_guard(home):
    session(home, TASK, ["yarn add luxon"], RULE)
    session(home, RULE, day=2)
    learn(home)
    [made] = pending(home)
    home.run("proposal", "accept", made["id"], "--content", made["content"].replace("genre:", "guard: deny\ngenre:"))
    call(home, "yarn add x")
    eventually(lambda: home.json("receipts")["receipts"])
    write(home.root / "logs/later.jsonl", claude("put a chart on the admin page", RULE).replace("2026-", "2999-"))
    learn(home)
    assert home.json("stats")["learned"] == [{"ref": made["ref"], "typedBefore": 2, "typedSince": 1, "guarded": 1}]
    assert pending(home) == []
