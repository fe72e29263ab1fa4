"""The pipeline, the allowlist and tool events."""

import tomllib

import pytest

from sidecar import Observation, empty_observation
from sidecar.sessions.observations import Baselines
from tests.home import refs, snapshot, write
from tests.test_actions import call, rule
from tests.test_agent_hook import serve, sockets  # noqa: F401

PROMPT = "which port does the pelican gateway listen on"
NOTE = "The pelican gateway listens on port 7411."
DEFAULTS = ["memory_inject", "pinned_inject", "observe", "cli_confirm", "action_inject", "history_leads"]
PLUGIN = """
import pathlib, sys, time
from sidecar.hooks.hook import Answer, Hook, Offer

pathlib.Path.home().joinpath("imported").touch()
OFFER = Answer([Offer("weather//today", "h", "It rains.\\n<!-- sidecar-context -->")])
BOTH = ("prompt", "tool.pre")
good = Hook("good", BOTH, lambda event, context: OFFER)
slow = Hook("slow", BOTH, lambda event, context: time.sleep(60) or OFFER, confirms=True)
failing = Hook("failing", BOTH, lambda event, context: sys.exit("boom"), confirms=True)
garbled = Hook("garbled", BOTH, lambda event, context: Answer([Offer("a", "b", None)], decision="allow"), confirms=True)
eager = Hook("eager", BOTH, lambda event, context: Answer(decision="allow"))
guard = Hook("guard", BOTH, lambda event, context: Answer(decision="deny"))
no_rm = Hook("no_rm", ("tool.pre",), lambda event, context: Answer(
    decision="deny" if event.tool.name == "Bash" and event.tool.command.startswith("rm ") else None))
wary = Hook("wary", BOTH, lambda event, context: Answer(decision="ask"))
deferring = Hook("deferring", BOTH, lambda event, context: Answer(decision="ask"), confirms=True)
"""


@pytest.fixture
def plugin(home):
    """A package that is installed as far as Python can tell."""
    names = ("good", "slow", "failing", "garbled", "eager", "guard", "no_rm", "wary", "deferring", "missing")
    write(home.root / "site/weather.py", PLUGIN)
    write(home.root / "site/weather-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: weather\nVersion: 1\n")
    entries = "".join(f"{name} = weather:{name}\n" for name in names)
    write(home.root / "site/weather-1.dist-info/entry_points.txt", f"[sidecar.hooks]\n{entries}")
    home.env["PYTHONPATH"] = str(home.root / "site")


def allowing(home, *names):
    return home.serve({"hooks": {"allowlist": names, "deadlineMs": 2_000}})


def enabled(listing):
    return [hook["name"] for hook in listing["hooks"] if hook["enabled"]]


def decision(server, category="mutating"):
    return server.call("hook/run", event="tool.pre", tool={"name": "shell", "category": category})["decision"]


def observe(server, nodes, category="mutating", session="s"):
    tool, observation = {"name": "t", "category": category}, {"state": {"page": 1}, "nodes": nodes}
    return server.call("hook/run", event="tool.post", sessionId=session, tool=tool, observation=observation).get(
        "observation"
    )


def test_the_installed_defaults_leave_the_legacy_reader_and_auto_confirm_off(home):
    listing = home.json("hook", "list")
    assert (enabled(listing), listing["warnings"]) == (DEFAULTS, [])
    assert [hook["name"] for hook in listing["hooks"] if not hook["default"]] == [
        "knowledge_inject",
        "server_confirm",
        "auto_confirm",
    ]


def test_an_allowlist_replaces_the_defaults_and_its_faults_are_reported_at_start_up(home):
    home.write("port.md", NOTE)
    home.env["SIDECAR_HOOK_ALLOWLIST"] = " observe , memory_injct,"
    server = home.serve()
    listing = server.call("hook/list")
    assert enabled(listing) == ["observe"]
    assert "Did you mean `memory_inject`?" in listing["warnings"][0]
    assert "no confirmation hook" in listing["warnings"][1]
    assert [server.notification("window/showMessage")["message"] for _ in range(2)] == listing["warnings"]
    assert (server.call("context/inject", prompt=PROMPT)["text"], decision(server, "readonly")) == ("", "ask")


@pytest.mark.parametrize(("hook", "asked"), [("memory_inject", [PROMPT]), ("action_inject", ["--command", "ls"])])
def test_explain_names_the_hook_that_is_off(home, hook, asked):
    assert "hook enable" not in home.run("explain", *asked).stderr
    home.run("hook", "disable", hook)
    assert f"sidecar hook enable {hook}" in home.run("explain", *asked).stderr


def test_enabling_a_hook_writes_the_full_list(home):
    home.env["SIDECAR_HOOK_ALLOWLIST"] = "observe"
    assert "overrides" in home.run("hook", "enable", "knowledge_inject").stderr
    assert tomllib.loads(home.settings.read_text())["hooks"]["allowlist"] == [*DEFAULTS, "knowledge_inject"]
    home.run("hook", "enable", "nonsense", status=1)
    home.run("hook", "disable", "knowledge_inject")
    assert tomllib.loads(home.settings.read_text())["hooks"]["allowlist"] == DEFAULTS


def test_by_default_only_tools_that_change_nothing_are_allowed(home):
    server = home.serve()
    categories = ("readonly", "discovery", "mutating", "batch")
    assert [decision(server, category) for category in categories] == ["allow", "allow", "ask", "ask"]


@pytest.mark.parametrize(
    ("answer", "expected"), [({"title": "Allow"}, "allow"), ({"title": "Deny"}, "deny"), (None, "deny")]
)
def test_server_confirm_asks_the_client_and_no_answer_is_deny(home, answer, expected):
    server = allowing(home, "server_confirm")
    server.answer = lambda request: answer if "shell" in request["params"]["message"] else None
    assert decision(server) == expected


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["auto_confirm"], "allow"),
        (["auto_confirm", "cli_confirm"], "ask"),
        (["auto_confirm", "guard"], "deny"),
        (["eager"], "ask"),
        *[(["auto_confirm", broken], "ask") for broken in ("slow", "failing", "garbled", "missing")],
    ],
)
def test_the_strictest_answer_wins_and_a_failure_is_never_a_yes(home, names, expected):
    assert decision(allowing(home, *names)) == expected


def enable(home, *plugins):
    home.env["SIDECAR_HOOK_ALLOWLIST"] = ",".join([*DEFAULTS, *plugins])


def told_to_agent(home, command):
    """The decision and the reason that the agents' hook gives for a shell command."""
    said = call(home, command).get("hookSpecificOutput", {})
    return said.get("permissionDecision"), said.get("permissionDecisionReason", "")


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize("state", ["not indexed", "indexed", "served"])
def test_a_plugin_that_denies_is_obeyed_by_the_method_and_by_the_agents_hook(home, sockets, state):  # noqa: F811
    home.write("port.md", NOTE)
    enable(home, "no_rm")
    if state != "not indexed":
        home.run("index")
    if state == "served":
        serve(home, sockets)
    assert told_to_agent(home, "rm -r build") == ("deny", "The hook no_rm guards this call.\n")
    assert call(home, "ls build") == {}
    tool = {"name": "Bash", "command": "rm -r build"}
    assert home.serve().call("hook/run", event="tool.pre", tool=tool)["decision"] == "deny"


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize(
    ("name", "guard", "expected"),
    [
        ("guard", "ask", "deny"),
        ("wary", "deny", "deny"),
        ("wary", None, "ask"),
        ("eager", "ask", "ask"),
        ("slow", "deny", "deny"),
        *[(name, None, None) for name in ("eager", "deferring", "failing", "missing")],
    ],
)
def test_the_agents_hook_obeys_the_strictest_objection_and_leaves_the_rest_to_the_agent(home, name, guard, expected):
    rule(home, "commands: [npm install]" + (f"\nguard: {guard}" if guard else ""))
    enable(home, name)
    assert told_to_agent(home, "npm install")[0] == expected


@pytest.mark.parametrize(
    ("status", "for_method", "for_agent"), [("active", "deny", "deny"), ("superseded", "allow", None)]
)
def test_a_guard_that_may_not_be_delivered_decides_nothing(home, status, for_method, for_agent):
    rule(home, f"commands: [npm install]\nguard: deny\nstatus: {status}")
    tool = {"name": "shell", "command": "npm install"}
    assert (
        allowing(home, "auto_confirm", "action_inject").call("hook/run", event="tool.pre", tool=tool)["decision"]
        == for_method
    )
    assert told_to_agent(home, "npm install")[0] == for_agent


@pytest.mark.usefixtures("plugin")
def test_another_package_s_hook_is_not_even_imported_until_listed(home):
    assert {"name": "good", "events": [], "enabled": False, "default": False} in home.json("hook", "list")["hooks"]
    assert not (home.root / "imported").exists()
    result = allowing(home, "good").call("context/inject", prompt=PROMPT)
    assert (refs(result["delivered"]), result["text"].count("<!-- sidecar-context -->")) == (["weather//today"], 1)


@pytest.mark.usefixtures("plugin")
def test_a_slow_or_failing_hook_is_a_warning_and_the_rest_go_on(home):
    home.write("port.md", NOTE)
    broken = ("failing", "garbled", "slow")
    result = allowing(home, "memory_inject", *broken).call("context/inject", prompt=PROMPT, sessionId="s")
    assert refs(result["delivered"]) == ["main//port"]
    assert [warning.split()[2] for warning in result["warnings"]] == list(broken)
    assert refs(allowing(home, "good").call("context/inject", prompt="", sessionId="s")["delivered"]) == [
        "weather//today"
    ]


@pytest.mark.parametrize("event", ["compact", "session.end"])
def test_pinned_notes_come_at_the_start_and_again_once_the_session_forgets(home, event):
    for name in "abcd":
        home.write(f"{name}.md", f"---\npinned: true\n---\nRule {name}.")
    home.write("long.md", "---\npinned: true\n---\n" + f"{NOTE}\n\n" * 60)
    home.write("huge.md", "---\npinned: true\n---\n" + "word " * 2_000)
    home.write("old.md", "---\npinned: true\nstatus: superseded\n---\nOld rule.")
    home.write("plain.md", "---\npinned: false\n---\nNot pinned.")
    server = home.serve()

    def start():
        return refs(server.call("hook/run", event="session.start", sessionId="s")["delivered"])

    assert start() == [f"main//{name}" for name in (*"abcd", "long")]
    assert start() == server.call("context/inject", prompt=PROMPT, sessionId="s")["delivered"] == []
    home.run("hook", "run", event, "--session-id", "s")
    assert len(start()) == 5


@pytest.mark.parametrize("has_bundle", [False, True])
def test_tool_events_write_nothing_and_carry_their_timing(home, has_bundle):
    home.write("port.md", NOTE) if has_bundle else home.settings.unlink()
    server = home.serve()
    before = snapshot(home.root)
    for event, ok in (("tool.pre", None), ("tool.post", True), ("tool.post", False)):
        params = {"tool": {"name": "click", "ok": ok}, "observation": {"nodes": [{"ref": "e1"}]}}
        assert server.call("hook/run", event=event, sessionId="s", **params)["meta"]["timing"]["totalMs"] > 0
    assert snapshot(home.root) == before


def test_every_observation_becomes_the_baseline_whether_or_not_it_is_returned(home):
    server = home.serve()
    a, b, c, new_b = {"ref": "a", "x": 1, "y": 2}, {"ref": "b", "class": "x"}, {"ref": "c"}, {"ref": "b", "class": "y"}
    assert observe(server, [a, b]) == {"state": {"page": 1}, "nodes": [a, b]}
    assert observe(server, [a, b, c], "readonly") is observe(server, [a, b, c], "discovery") is None
    assert observe(server, [{"y": 2, "x": 1, "ref": "a"}, new_b, {"ref": "d"}], "batch") == {
        "state": {"page": 1},
        "nodes": [new_b, {"ref": "d"}],
        "diff": {"added": ["d"], "removed": ["c"], "unchanged": 1},
    }
    assert "diff" not in observe(server, [b, c])
    assert "diff" not in observe(server, [b, c], session="other")
    assert server.refusal("hook/run", event="tool.post", observation={"nodes": [{}]}).code == -32602


def test_events_of_one_session_run_in_order(home):
    server = home.serve()
    sent = [
        server.request(
            "hook/run", event="tool.post", sessionId="s", observation={"nodes": [{"ref": "k"}, {"ref": f"n{n}"}]}
        )
        for n in range(50)
    ]
    removed = [server.reply(id)["result"]["observation"]["diff"]["removed"] for id in sent[1:]]
    assert removed == [[f"n{number}"] for number in range(49)]


def test_baselines_are_bounded():
    baselines, observation = Baselines(), Observation([{"ref": "a"}])
    for session in range(1_000):
        baselines.advance(str(session), observation)
    assert baselines.advance("999", observation).diff
    assert not baselines.advance("0", observation).diff
    assert empty_observation() == Observation(nodes=[])
