"""What a workspace's file may do before it is trusted, and after it changes."""

import pytest

from sidecar import files
from sidecar.notes import note
from tests.home import refs, snapshot, write
from tests.test_agent_hook import NOTE, PROMPT, ask
from tests.test_mcp import connected

PROJECT = 'defaultBundle = "project"\n[bundles.project]\npath = "kb"\n'


def delivered(home, prompt=PROMPT, **how):
    return refs(home.json("inject", prompt, **how)["delivered"])


def findings(home, *levels):
    return [each for each in home.json("doctor")["findings"] if each["level"] in levels]


@pytest.fixture
def trusted(home):
    write(home.cwd / "kb/port.md", NOTE)
    write(home.cwd / "kb/drafts/wombat.md", "The wombat burrow floods in spring.")
    write(home.cwd / "more/numbat.md", "The numbat colony eats termites.")
    file = write(home.cwd / "sidecar.toml", f'{PROJECT}exclude = ["drafts/"]\n')
    home.run("trust", "--yes")
    return file


def test_a_wider_grant_waits_and_is_announced_once_while_the_rest_goes_on(home, trusted):
    trusted.write_text(f'{PROJECT}[bundles.more]\npath = "more"\n')
    prompts = [PROMPT, "when does the wombat burrow flood", "what does the numbat colony eat"]
    assert [len(delivered(home, each)) for each in prompts] == [1, 0, 0]
    assert home.json("remember", "A bilby.")["ref"].startswith("project//")
    assert ["`more`" in ask(home).get("systemMessage", "") for _ in range(2)] == [True, False]
    shown = home.run("trust", "--yes").stdout
    assert ('-exclude = ["drafts/"]' in shown, "+[bundles.more]" in shown) == (True, True)
    assert [len(delivered(home, each)) for each in prompts] == [1, 1, 1]


@pytest.mark.parametrize("restriction", ['delivery = "explicit"', "writable = false"])
def test_lifting_a_restriction_waits_even_by_way_of_an_outer_bundle(home, restriction):
    write(home.cwd / "kb/inner/port.md", NOTE)
    inner = '[bundles.inner]\npath = "kb/inner"\n'
    file = write(home.cwd / "sidecar.toml", f"{PROJECT}{inner}{restriction}\n")
    home.run("trust", "--yes")
    before = home.json("status")["bundles"]
    file.write_text(PROJECT + inner)
    assert home.json("status")["bundles"] == before
    file.write_text(PROJECT)
    assert delivered(home) == []


def test_trust_from_the_first_release_carries_over(home, trusted):
    (copy,) = home.root.glob("data/sidecar/trust/*/*.toml")
    copy.unlink()
    assert copy.stem == files.digest(trusted.read_bytes())
    assert delivered(home) == ["project//port"]
    trusted.write_text(f"# A comment.\n{trusted.read_text()}")
    assert delivered(home) == ["project//port"]


@pytest.mark.parametrize(
    ("content", "remedy"), [(PROJECT, "sidecar trust"), ("not = toml = at all", "Mend")], ids=["untrusted", "broken"]
)
def test_a_write_meant_for_the_workspace_is_never_sent_elsewhere(home, content, remedy):
    write(home.cwd / "sidecar.toml", content)
    assert "write target" not in home.run("status").stdout
    assert home.json("remember", NOTE, status=1)["error"]["kind"] == "read_only"
    with connected(home) as agent:
        assert remedy in agent.refusal("propose", content=NOTE)
    assert snapshot(home.bundle) == {}
    assert home.json("remember", NOTE, "--bundle", "main")["ref"].startswith("main//")


def test_doctor_s_one_advice_for_a_new_clone_is_trust(home):
    home.settings.unlink()
    write(home.cwd / "kb/a.md", NOTE)
    write(home.cwd / "sidecar.toml", PROJECT)
    assert [each["remedy"] for each in findings(home, "problem")] == ["Run: sidecar trust"]


def test_a_broken_workspace_file_is_to_be_mended_and_not_trusted_or_made_again(home, trusted):
    home.settings.unlink()
    assert "write target" in home.run("status").stdout
    trusted.write_text("not = toml = at all")
    assert [each["remedy"] for each in findings(home, "problem")] == ["Edit the settings that it names."]
    assert "sidecar init" not in home.run("status").stderr
    assert "Next: sidecar doctor" in home.run().stdout


def test_two_branches_that_remember_alike_merge_cleanly_with_date_origin_and_reason(home, trusted):
    home.git("init", "-b", "main")
    home.run("trust", "--yes")
    home.git("add", ".")
    home.git("commit", "-m", "first")
    for branch, ending in (("one", "warm the cache"), ("two", "connect the VPN")):
        home.git("checkout", "-b", branch, "main")
        text = f"Before you deploy the gateway to the staging cluster, {ending}."
        path = home.json("remember", text, "--reason", "It hung for an hour on Monday.")["path"]
        home.git("add", ".")
        home.git("commit", "-m", branch)
    home.git("merge", "one")
    parsed = note.parse("a.md", (home.root / path).read_bytes())
    assert (parsed.prose, sorted(parsed.header.fields)) == (text, ["created", "origin", "reason"])
