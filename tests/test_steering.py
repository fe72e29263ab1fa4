"""How people steer the gate: `injection.eagerness`, and feedback that a note was not relevant."""

import pytest

from tests.home import refs, snapshot

NOTE = "The pelican gateway listens on port 7411 in staging, and its certificate is renewed every March."
PORT = "which port does the pelican gateway listen on"
CERTIFICATE = "when is the staging certificate renewed"


def delivered(server, prompt):
    return refs(server.call("context/inject", prompt=prompt)["delivered"])


@pytest.fixture
def server(home):
    home.write("port.md", NOTE)
    return home.serve()


def test_a_more_eager_gate_delivers_all_that_a_less_eager_one_does_and_more(home):
    home.write("port.md", NOTE)
    filler = ["tomorrow", "banana", "violin", "harbour", "glacier", "saffron", "walnut", "lantern", "otter", "quartz"]
    prompts = [" ".join(["pelican staging", *filler[:count]]) for count in range(len(filler))]
    servers = (home.serve({"injection": {"eagerness": each}}) for each in ("low", "normal", "high"))
    low, normal, high = ({each for each in prompts if delivered(server, each)} for server in servers)
    assert low <= normal <= high
    assert low < high


def test_an_unknown_eagerness_is_refused_by_name(home):
    home.configure('injection.eagerness = "keen"')
    assert "eagerness" in home.run("search", "x", status=1).stderr


def test_not_relevant_silences_prompts_like_that_one_and_no_others(home, server):
    before = snapshot(home.bundle)
    assert delivered(server, PORT) == ["main//port"]
    assert "pelican" in server.call("feedback/record", ref="port", signal="irrelevant")["terms"]
    assert delivered(server, PORT) == delivered(server, "what port is the pelican gateway listening on?") == []
    assert delivered(server, CERTIFICATE) == ["main//port"]
    evidence = server.call("context/explain", prompt=PORT)["candidates"][0]["evidence"]
    assert "feedback" in [each["name"] for each in evidence["factors"]]
    assert (snapshot(home.bundle), server.call("log/list")["events"]) == (before, [])


def test_relevant_takes_it_back(server):
    server.call("feedback/record", ref="port", signal="irrelevant", prompt=PORT)
    assert delivered(server, PORT) == []
    server.call("feedback/record", ref="port", signal="relevant", prompt=PORT)
    assert delivered(server, PORT) == ["main//port"]


def test_neither_a_prompt_nor_a_reply_is_stored(home, server):
    server.call("context/inject", prompt=PORT, reply="The axolotl is ready.", sessionId="s")
    server.call("feedback/record", ref="port", signal="irrelevant", prompt=PORT)
    home.close()
    stored = b"".join(data for root in ("data", "state") for data in snapshot(home.root / root).values())
    assert b"pelican" in stored
    assert b"pelican gateway" not in stored
    assert b"axolotl" not in stored


def test_not_relevant_needs_a_prompt_if_the_note_never_arrived(home, server):
    assert "--prompt" in home.run("feedback", "port", "irrelevant", status=1).stderr
