"""Doctor, stats and the guide for agents."""

from sidecar.agents import guide
from tests.home import refs, write
from tests.test_agent_hook import NOTE, PROMPT


def findings(home):
    found = home.json("doctor")["findings"]
    assert all(each.get("remedy") for each in found if each["level"] != "ok")
    return "\n".join(f"{each['level']} {each['message']}" for each in found)


def test_doctor_finds_what_is_amiss_and_says_how_to_mend_each(home, engine):
    assert "problem" not in findings(home)
    engine.close()
    home.write("bad.md", "---\ntitle: x\nNever closed.")
    write(home.cwd / "sidecar.toml", "")
    write(home.root / ".claude/projects/-work/memory/a.md", "A memory.")
    write(home.cwd / "AGENTS.md", home.run("help", "agents").stdout.replace(f"guide v{guide.VERSION}", "guide v1"))
    report = findings(home)
    for expected in (
        "not trusted",
        "bad.md",
        "engine local cannot",
        "No task improves main",
        "-work/memory",
        "old copy",
    ):
        assert expected in report
    home.run("task", "add", "n", "--schedule", "@daily", "--command", "improve")
    write(home.cwd / "AGENTS.md", home.run("help", "agents").stdout)
    assert not [each for each in ("No task improves", "old copy") if each in findings(home)]


def test_doctor_works_when_the_settings_do_not(home):
    home.configure("[broken")
    assert f"problem {home.settings} is not valid TOML" in findings(home)


def test_stats_shows_the_used_the_unused_the_disliked_and_the_cost(home):
    home.write("port.md", "The pelican gateway listens on port 7411.")
    home.write("idle.md", "Bake the sourdough for forty minutes.")
    home.write("old.md", "---\nstatus: superseded\n---\nOld.")
    server = home.serve()
    texts = [server.call("context/inject", prompt="pelican gateway port")["text"] for _ in range(2)]
    server.call("feedback/record", ref="port", signal="negative", reason="It moved.")
    stats = home.json("stats")
    assert (stats["deliveries"], stats["chars"]) == (2, sum(len(text[text.index("\n<note") :]) for text in texts))
    assert (refs(stats["mostDelivered"]), stats["neverDelivered"]) == (["main//port"], ["main//idle"])
    assert "It moved." in home.run("stats").stdout


def test_stats_count_prompts_silence_and_praise_since_a_time(home):
    home.write("port.md", NOTE)
    call = home.serve().call
    for prompt in (PROMPT, "hello", "go on", "thanks"):
        call("context/inject", prompt=prompt)
    call("feedback/record", ref="port", signal="positive")
    now, later = (call("context/stats", since=each) for each in ("1h", "2999-01-01"))
    assert (now["prompts"], now["silentShare"], refs(now["positiveFeedback"])) == (4, 0.75, ["main//port"])
    assert (later["prompts"], later["deliveries"], later["positiveFeedback"]) == (0, 0, [])


def test_lint_ignores_a_code_and_fails_at_the_chosen_severity(home):
    home.write("a.md", f"{NOTE} [[gone]]")
    for flags, status in (
        ([], 1),
        (["--ignore", "broken-link"], 0),
        (["--fail-on", "error"], 0),
        (["--ignore", "x"], 2),
    ):
        home.run("lint", *flags, status=status)
