import pytest

from tests.home import refs, snapshot

PROMPT = "which port does the pelican gateway listen on"

pytestmark = pytest.mark.usefixtures("either_store")


@pytest.mark.parametrize("semantic", [False, True])
def test_feedback_orders_equal_notes_and_writes_to_none(home, request, semantic):
    if semantic:
        request.getfixturevalue("model")
    for number in range(10, 16):
        home.write(f"{number}.md", f"The pelican gateway listens on port 74{number}.")
    before, server = snapshot(home.bundle), home.serve()
    first, *middle, last = refs(server.call("knowledge/search", query=PROMPT)["hits"])
    server.call("feedback/record", ref=first, signal="negative", reason="It moved.")
    server.call("feedback/record", ref=last, signal="positive")
    assert refs(server.call("knowledge/search", query=PROMPT)["hits"]) == [last, *middle, first]
    best, *others, worst = refs(server.call("context/inject", prompt=PROMPT, limit=6)["delivered"])
    assert (best, sorted(others), worst) == (last, sorted(middle), first)
    assert refs(server.call("context/inject", prompt=PROMPT, limit=1)["delivered"]) == [last]
    assert snapshot(home.bundle) == before


def test_no_amount_of_praise_opens_the_gate(home):
    home.write("wine.md", "Port is a fortified wine from the Douro valley, served after dinner.")
    server = home.serve()
    for _ in range(30):
        server.call("feedback/record", ref="wine", signal="positive")
    assert server.call("context/inject", prompt=PROMPT)["text"] == ""
    assert server.call("context/inject", prompt="which wine comes from the Douro valley")["delivered"]


def test_negative_feedback_needs_a_reason_and_the_help_says_what_feedback_is(home):
    home.write("a.md", "text")
    assert "needs a reason" in home.run("feedback", "a", "negative", status=2).stderr
    assert "A failed command is not feedback" in " ".join(home.run("feedback", "--help").stdout.split())


def test_the_log_resumes_from_its_cursor(home):
    home.write("a.md", "text")
    server = home.serve()
    cursor = server.call("log/list")["cursor"]
    for reason in ("One.", "Two."):
        server.call("feedback/record", ref="a", signal="negative", reason=reason)
        page = server.call("log/list", cursor=cursor)
        assert [(each["type"], each["ref"], each["reason"]) for each in page["events"]] == [
            ("feedback_recorded", "main//a", reason)
        ]
        cursor = page["cursor"]
    assert server.call("log/list", cursor=cursor) == {"events": [], "cursor": cursor}
    assert len(server.call("log/list", since="1h")["events"]) == 2
    assert server.call("log/list", since="2999-01-01")["events"] == []
