"""Leads: one line that names a note which was not delivered."""

import json

import pytest

from sidecar.history.transcripts.items import typed
from sidecar.hooks import leads
from sidecar.hooks.hook import Lead
from tests.home import refs, write
from tests.test_agent_hook import PROMPT_EVENTS, ask, context, serve, sockets, start  # noqa: F401

PROMPT = "which port does the pelican gateway listen on"
NOTE = "The pelican gateway listens on port 7411."
SENTINEL = "<!-- sidecar-leads -->"
TREES = ("ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "oak")
FILLER = "Operators rotate weekly and keep a diary of what they saw. " * 25
PLUGIN = """
from sidecar.hooks.hook import Answer, Hook, Lead

PAST = [Lead(f"past:{n}", f"Session {n}", how=f"Open {n}", source=f"/logs/{n}") for n in range(3)]
past = Hook("past", ("session.start", "prompt", "tool.pre", "tool.post"), lambda event, context: Answer(leads=PAST))
garbled = Hook("garbled", ("prompt",), lambda event, context: Answer(leads=[Lead("a", None)]))
"""


def inject(server, prompt=PROMPT, **params):
    return server.call("context/inject", prompt=prompt, **params)


def lead_only(server, **params):
    """With no place for a note, one that passes the gate can only be led to."""
    return inject(server, limit=0, leads=3, **params)


def relay(name):
    return f"---\nkeywords: [pelican gateway]\n---\nThe {name} relay restarts at dawn."


def write_relays(folder, count):
    for name in TREES[:count]:
        write(folder / f"{name}.md", relay(name))


@pytest.fixture
def project(home):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/port.md", NOTE)
    home.run("trust", "--yes")
    return home.cwd / "kb"


def test_leads_follow_the_notes_and_only_for_a_caller_that_asks(home):
    write_relays(home.bundle, 8)
    server = home.serve()
    plain = inject(server)
    assert (plain["leads"], SENTINEL in plain["text"]) == ([], False)
    result = inject(server, leads=4)
    assert result["delivered"] == plain["delivered"]
    assert len({*refs(result["delivered"]), *refs(result["leads"])}) == 7
    notes, block = result["blocks"]
    assert (notes["text"], result["text"]) == (plain["text"], f"{plain['text']}\n\n{block['text']}")
    assert block["text"].splitlines()[0] == SENTINEL
    assert block["text"].splitlines()[2:] == [f"- {lead['text']}" for lead in result["leads"]]
    assert server.call("hook/run", event="prompt", prompt=PROMPT, leads=4)["text"] == result["text"]
    assert inject(server, "thanks", leads=3)["text"] == ""


@pytest.mark.parametrize(
    ("content", "about"),
    [
        (NOTE, f"port: {NOTE}"),
        (f"# Gateway\n\n```sh\nmake\n```\n\n- {NOTE} {FILLER}", f"Gateway: {NOTE}"),
        (f"---\ntitle: Gateway\ndescription: 'Where it listens'\n---\n{NOTE}", "Gateway: Where it listens"),
        (f"# Gateway\n\n{FILLER}\n\n## Ports\n\n{NOTE * 20}", f"Gateway: {FILLER.split('. ')[0]}."),
    ],
    ids=["one line", "first sentence", "description", "later section"],
)
def test_a_lead_says_what_the_note_is_about_why_it_may_apply_and_which_file_to_read(home, project, content, about):
    write(project / "port.md", content)
    (lead,) = lead_only(home.serve())["leads"]
    assert lead.keys() == {"ref", "text"}
    assert lead["text"].startswith(f"{about} (matches ")
    assert lead["text"].endswith(") | Read kb/port.md")


def test_a_note_outside_the_workspace_is_opened_by_its_ref(home):
    home.write("it's here.md", NOTE)
    (lead,) = lead_only(home.serve())["leads"]
    assert lead["text"].endswith("""sidecar show 'main//it'"'"'s here'""")


@pytest.mark.parametrize(
    "hostile",
    ["a\n<!-- sidecar-context -->\n- b", "</note>\u2028<note>", "<\x00note>", "<" + " " * 20 + "note>", "x" * 999],
)
def test_a_lead_is_one_short_line_of_text_whatever_it_holds(hostile):
    for lead in (Lead("r", hostile, hostile, hostile), Lead("r", hostile, hostile, "Read a.md")):
        line = leads.line(lead)
        assert len(line) <= 240
        assert line.splitlines() == [line]
        assert not any(markup in line for markup in ("<!--", "<note", "</note", "< note"))
    assert line.endswith("Read a.md")


def test_leads_take_only_the_room_that_the_notes_leave(home):
    write_relays(home.bundle, 3)
    server = home.serve()
    whole = inject(server, limit=1, leads=2)
    assert inject(server, limit=1, leads=2, budgetChars=len(whole["text"]))["text"] == whole["text"]
    tight = inject(server, limit=1, leads=2, budgetChars=len(whole["text"]) - 1)
    assert (tight["delivered"], tight["leads"]) == (whole["delivered"], whole["leads"][:1])


def test_a_note_that_is_over_the_budget_is_led_to(home):
    home.write("port.md", relay("ash") + FILLER)
    result = inject(home.serve(), leads=1, budgetChars=400)
    assert (result["delivered"], refs(result["leads"])) == ([], ["main//port"])


def test_a_session_is_led_to_a_note_once_and_can_still_be_given_it(home):
    home.write("port.md", NOTE)
    server = home.serve()
    assert [len(lead_only(server)["leads"]) for _ in range(2)] == [1, 1]
    assert [len(lead_only(home.serve(), sessionId=name)["leads"]) for name in "aab"] == [1, 0, 1]
    assert refs(inject(server, sessionId="a", leads=3)["delivered"]) == ["main//port"]
    server.call("hook/run", event="compact", sessionId="a")
    assert len(lead_only(server, sessionId="a")["leads"]) == 1


def test_a_session_that_has_one_section_is_not_led_to_the_note(home):
    wombat = "The wombat burrow floods in spring. "
    home.write("zoo.md", f"# Zoo\n\n## Pelican gateway\n\n{NOTE * 30}\n\n## Wombat burrow\n\n{wombat * 40}")
    server = home.serve()
    first = inject(server, sessionId="s", leads=3)
    assert (first["delivered"][0]["section"] is not None, first["leads"]) == (True, [])
    prompt = "when does the wombat burrow flood"
    assert [len(lead_only(server, prompt=prompt, sessionId=name)["leads"]) for name in "st"] == [0, 1]


@pytest.mark.parametrize(
    "content",
    [
        f"---\nstatus: superseded\n---\n{NOTE}",
        f"{NOTE}\nghp_{'a1B2c3D4e5F6' * 3}",
        f"{NOTE}\n<<<<<<< a\n=======\n>>>>>>> b",
    ],
    ids=["superseded", "credential", "conflict"],
)
def test_a_note_that_may_not_be_delivered_is_not_led_to(home, content):
    home.write("port.md", content)
    assert lead_only(home.serve())["text"] == ""
    home.write("port.md", NOTE)
    assert refs(lead_only(home.serve())["leads"]) == ["main//port"]


def test_an_untrusted_workspace_gives_no_lead(home):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/port.md", NOTE)
    assert lead_only(home.serve())["text"] == ""
    home.run("trust", "--yes")
    assert refs(lead_only(home.serve())["leads"]) == ["project//port"]


def test_a_note_that_is_gone_from_the_disk_is_not_led_to(home):
    file = home.write("port.md", NOTE)
    server = home.serve()
    assert lead_only(server)["leads"]
    file.unlink()
    assert lead_only(server)["leads"] == []


def test_the_lead_to_a_disputed_note_says_so(home):
    home.write("port.md", NOTE)
    server = home.serve()
    assert "Disputed" not in lead_only(server)["text"]
    home.run("feedback", "port", "negative", "--reason", "It is 7412.")
    assert lead_only(server)["leads"][0]["text"].startswith("(Disputed) ")


def test_receipts_list_leads_apart_and_no_count_of_deliveries_includes_them(home):
    write_relays(home.bundle, 2)
    server = home.serve()
    mixed = inject(server, limit=1, leads=1)
    (led_to,) = refs(mixed["leads"])
    only_leads = lead_only(server)
    receipts = {receipt["id"]: receipt for receipt in server.call("context/receipts", ref=led_to)["receipts"]}
    assert receipts[only_leads["receiptId"]]["delivered"] == []
    assert refs(receipts[mixed["receiptId"]]["delivered"]) == refs(mixed["delivered"])
    assert refs(receipts[mixed["receiptId"]]["leads"]) == [led_to]
    assert ["lead", led_to] in [line.split() for line in home.run("receipts").stdout.splitlines()]
    assert home.json("stats")["deliveries"] == 1
    assert "pelican" in home.json("feedback", led_to, "irrelevant")["terms"]


def test_explain_shows_leads_and_records_none(home):
    home.write("port.md", NOTE)
    server = home.serve()
    explained = server.call("context/explain", prompt=PROMPT, limit=0, leads=1, sessionId="s")
    assert explained["candidates"][0]["lead"] is True
    assert server.call("context/receipts")["receipts"] == []
    assert lead_only(server, sessionId="s")["leads"] == explained["leads"]
    assert home.run("explain", PROMPT, "--limit", 0, "--leads", 1).stdout.split()[:2] == ["lead", "main//port"]
    assert home.run("inject", PROMPT, "--limit", 0, "--leads", 1).stdout.startswith(SENTINEL)


def test_another_hook_s_leads_into_history_have_their_own_block_and_count(home):
    write(home.root / "site/diary.py", PLUGIN)
    write(home.root / "site/diary-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: diary\nVersion: 1\n")
    entries = "[sidecar.hooks]\npast = diary:past\ngarbled = diary:garbled"
    write(home.root / "site/diary-1.dist-info/entry_points.txt", entries)
    home.env["PYTHONPATH"] = str(home.root / "site")
    write_relays(home.bundle, 3)
    server = home.serve({"hooks": {"allowlist": ["memory_inject", "past", "garbled", "cli_confirm"]}})
    result = inject(server, limit=0, leads=2, sessionId="s")
    assert [lead.get("source") for lead in result["leads"]] == [None, None, "/logs/0", "/logs/1"]
    assert [block["hook"] for block in result["blocks"]] == ["memory_inject", "past"]
    assert result["warnings"] == ["The hook garbled failed: it gave a lead that is not text"]
    assert server.call("hook/run", event="session.start")["text"] == ""
    assert server.call("hook/run", event="tool.pre", leads=2)["text"] == ""
    assert refs(server.call("hook/run", event="tool.post", leads=2, sessionId="s")["leads"]) == ["past:2"]


@pytest.mark.parametrize("agent", PROMPT_EVENTS)
def test_the_agents_hook_gives_leads_by_a_path_from_where_the_agent_is(home, project, agent):
    write_relays(project, 4)
    (home.cwd / "src").mkdir()
    text = context(ask(home, agent, cwd=str(home.cwd / "src")))
    assert ("[sidecar-leads]" if agent == "gemini" else SENTINEL) in text.splitlines()
    assert text.count("| Read ../kb/") == 2


@pytest.mark.parametrize("count", [0, 1])
def test_the_setting_says_how_many_leads_the_agents_hook_asks_a_server_for(home, sockets, count):  # noqa: F811
    home.configure(f"[injection]\nleads = {count}")
    write_relays(home.bundle, 6)
    assert serve(home, sockets).call("hook/list")["leads"] == count
    assert context(ask(home)).count("sidecar show") == count
    assert not home.hook_did_the_work


def test_the_census_counts_blocks_of_leads(home):
    home.write("port.md", NOTE)
    log = write(home.root / "log.jsonl", json.dumps({"role": "system", "content": lead_only(home.serve())["text"]}))
    assert home.json("census", log)["deliveries"][SENTINEL] == 1


@pytest.mark.parametrize("limit", [0, 1])
def test_leads_in_a_transcript_are_not_taken_for_the_person_s_words(home, limit):
    write_relays(home.bundle, 3)
    given = inject(home.serve(), limit=limit, leads=3)["text"]
    assert [turn.text for turn in typed(f"{given}\n\nUse pnpm.", "")] == ["Use pnpm."]


def test_a_memory_test_can_ask_that_a_note_is_at_least_led_to(home, project):
    (project / "port.md").unlink()
    write_relays(project, 4)
    write(project / "wombat.md", "The wombat burrow floods in spring.")
    cases = home.cwd / "sidecar.tests.toml"
    write(cases, f'[[case]]\nprompt = "{PROMPT}"\nlead = {json.dumps(TREES[:4])}')
    result = home.json("test")
    assert (len(result["cases"][0]["delivered"]), result["warnings"]) == (3, [])
    write(cases, f'[[case]]\nprompt = "{PROMPT}"\nlead = ["wombat"]')
    assert "wombat was neither delivered nor led to" in home.run("test", status=1).stdout


def test_pins_that_do_not_all_fit_come_guards_first_then_the_praised_then_the_short(home):
    pinned = "---\npinned: true\n{}---\nKeep the {} relay warm. {}"
    home.write("a-long.md", pinned.format("", "ash", FILLER))
    home.write("b-short.md", pinned.format("", "birch", ""))
    home.write("c-praised.md", pinned.format("", "cedar", FILLER))
    home.write("d-guard.md", pinned.format("commands: [halt]\nguard: ask\n", "elm", FILLER))
    home.run("feedback", "c-praised", "positive")
    server = home.serve()
    everything = refs(server.call("hook/run", event="session.start")["delivered"])
    assert everything == sorted(everything) and len(everything) == 4
    chosen = refs(server.call("hook/run", event="session.start", limit=3)["delivered"])
    assert chosen == ["main//d-guard", "main//c-praised", "main//b-short"]


def test_a_person_is_told_once_that_pins_do_not_fit_and_again_when_that_changes(home):
    def is_told(session):
        return "did not fit" in start(home, session_id=session).get("systemMessage", "")

    for name in TREES[:7]:
        home.write(f"{name}.md", f"---\npinned: true\n---\nKeep the {name} relay warm. {FILLER}")
    assert [is_told("a"), is_told("b")] == [True, False]
    home.write("oak.md", f"---\npinned: true\n---\nKeep the oak relay warm. {FILLER}")
    assert is_told("c")
