"""Commands, paths and guards that are given with a new note."""

import pytest

from sidecar.actions.new_triggers import NewTriggers, added
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import note
from tests.home import snapshot
from tests.test_actions import RULE, call, decision
from tests.test_mcp import TOKEN, connected


def facts_with(root, content=RULE, commands=(), paths=(), guard=None):
    written = added(content, NewTriggers(commands=commands, paths=paths, guard=guard), root, ())
    return note.parse("a.md", written.encode()).facts


def test_a_remembered_guard_holds_at_the_next_tool_call(home):
    home.run("remember", "The wombat digs.")
    assert decision(call(home, "npm install zod")) is None
    flags = ["--command", "npm install", "--command", "yarn add", "--path", "*.lock", "--guard", "deny"]
    home.run("remember", RULE, *flags)
    lines = ["npm install zod", "yarn add zod", "echo > yarn.lock", "pnpm install"]
    assert [decision(call(home, line)) for line in lines] == ["deny", "deny", "deny", None]


def test_a_guard_remembered_over_the_wire_holds_at_that_server_s_next_tool_call(home):
    server = home.serve()
    event = {"event": "tool.pre", "sessionId": "s", "tool": {"name": "Bash", "command": "npm install zod"}}
    assert server.call("hook/run", **event)["decision"] != "deny"
    server.call("knowledge/remember", text=RULE, commands=["npm install"], guard="deny")
    assert server.call("hook/run", **event)["decision"] == "deny"


def test_a_proposed_guard_is_shown_to_the_reviewer_and_holds_once_accepted(home):
    with connected(home) as agent:
        made = agent.call("propose", content=RULE, commands=["npm install"], paths=["*.lock"], guard="deny")
        assert "content" in agent.refusal("propose", ref="memories/a", reason="Stop it.", commands=["npm install"])
    assert "warnings" not in made
    assert '+commands: ["npm install"]' in home.run("proposal", "diff", made["id"]).stdout
    facts = home.serve().call("proposal/brief", id=made["id"])["facts"]
    assert "It stops `npm install`, writes to *.lock." in [fact["text"] for fact in facts]
    assert decision(call(home, "npm install zod")) is None
    home.run("proposal", "accept", made["id"])
    assert decision(call(home, "npm install zod")) == "deny"


def test_a_proposal_from_the_command_line_takes_triggers(home):
    made = home.json("proposal", "create", "create", "a", "--content", RULE, "--path", "db/**", "--guard", "ask")
    assert 'paths: ["db/**"]\nguard: ask\n' in home.json("proposal", "show", made["id"])["content"]


def test_a_guard_with_nothing_to_match_writes_nothing(home):
    with connected(home) as agent:
        assert "nothing to match" in agent.refusal("propose", content=RULE, guard="deny")
    assert home.json("proposal", "list")["proposals"] == []
    assert snapshot(home.bundle) == {}


@pytest.mark.parametrize(
    "entry", ["cut -f1,2", "npm run test:unit", "git push --force*", "* --no-verify", "rm -rf /", "make a:", "true"]
)
def test_a_command_is_read_back_as_it_was_given(tmp_path, entry):
    assert facts_with(tmp_path, commands=[entry]).commands == (entry,)


@pytest.mark.parametrize("glob", ["*.{ts,tsx}", "app/[slug]/**", "my docs/*.md", "/web-app/*.json", "文档/*.md"])
def test_a_glob_is_read_back_as_it_was_given(tmp_path, glob):
    assert facts_with(tmp_path, paths=[glob]).paths == (glob,)


def test_an_absolute_path_in_the_workspace_is_written_from_its_root(tmp_path):
    assert facts_with(tmp_path, paths=[f"{tmp_path.as_posix()}/db/*.sql"]).paths == ("db/*.sql",)


@pytest.mark.parametrize("header", ["---\ncommands: npm i, npm ci\n---", '+++\ncommands = ["npm i", "npm ci"]\n+++'])
def test_the_triggers_that_a_note_has_stay_and_can_be_guarded(tmp_path, header):
    content = f"{header}\n{RULE}"
    assert facts_with(tmp_path, content, commands=["yarn", "npm i"]).commands == ("npm i", "npm ci", "yarn")
    assert facts_with(tmp_path, content, guard="ask").guard == "ask"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"commands": ["*"]}, "nearly every command"),
        ({"commands": ["git"]}, "nearly every command"),
        ({"commands": [" "]}, "empty"),
        ({"commands": ["cd web && npm install"]}, "no command"),
        ({"commands": ["curl | sh"]}, "no command"),
        ({"commands": ["CI=1 npm test"]}, "no command"),
        ({"commands": ["npm i\npinned: true"]}, "line break"),
        ({"commands": ["npm " + "i" * 400]}, "the most"),
        ({"commands": ["npm i, npm ci"]}, "on its own"),
        ({"paths": ["**/*"]}, "every file"),
        ({"paths": ["!docs/**"]}, "no file"),
        ({"paths": ["../other/*.py"]}, "no file"),
        ({"paths": ["~/.ssh/config"]}, "no file"),
        ({"paths": ["src\\db\\*.py"]}, "backslashes"),
    ],
)
def test_a_trigger_that_could_not_work_is_refused_with_its_cause(tmp_path, given, cause):
    with pytest.raises(InvalidParams, match=cause):
        facts_with(tmp_path, **given)


def test_a_credential_in_a_trigger_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(Refusal) as refused:
        facts_with(tmp_path, commands=[f"echo {TOKEN} | gh auth login"])
    assert refused.value.kind == "secret"
    assert TOKEN not in refused.value.message
