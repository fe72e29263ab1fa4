"""The right note or silence."""

import hashlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.home import refs, write

PROMPT = "which port does the pelican gateway listen on"
NOTE = "The pelican gateway listens on port 7411 in staging."
CHATTER = (
    "Please tidy the sidebar so that the icons line up. Then rename the columns in the monthly report. "
    "I also want the footer to show the year, and the search box should keep its focus after a reload. "
)


def inject(server, prompt=PROMPT, **params):
    return server.call("context/inject", prompt=prompt, **params)


def delivered(server, prompt=PROMPT, **params):
    return refs(inject(server, prompt, **params)["delivered"])


def test_a_note_arrives_whole_with_its_ref_and_hash(home):
    home.write("memories/port.md", NOTE)
    result = inject(home.serve())
    assert result["blocks"] == [{"hook": "memory_inject", "text": result["text"]}]
    assert f'<note ref="main//memories/port">\n{NOTE}\n</note>' in result["text"]
    assert result["delivered"][0]["hash"] == hashlib.sha256(NOTE.encode()).hexdigest()


@pytest.mark.usefixtures("either_mode")
def test_generic_prompts_and_placeholder_notes_meet_silence(home):
    home.write("port.md", NOTE)
    home.write("a.md", "# Test\n\ntest problem, test resolution")
    home.write("b.md", "# Todo\n\nFix the error.")
    home.write("empty.md", "")
    server = home.serve()
    for prompt in ("", "  ", "test", "please run the tests again", "fix the error", "empty", CHATTER):
        assert inject(server, prompt)["text"] == "", prompt
    assert delivered(server) == ["main//port"]


@pytest.mark.usefixtures("either_mode")
@pytest.mark.parametrize(
    "prompt",
    [
        f"{CHATTER}{PROMPT}? {CHATTER}",
        f"{CHATTER * 20_000}\n{PROMPT}?",
        "It crashed:\nTraceback (most recent call last):\n"
        + "".join(f'  File "/srv/lib/module_{n}.py", line {n}, in step_{n}\n    return call_{n}()\n' for n in range(60))
        + "ConnectionError: pelican gateway refused port 7411",
    ],
    ids=["buried", "huge", "stack trace"],
)
def test_the_question_is_found_inside_a_long_prompt(home, prompt):
    home.write("port.md", NOTE)
    home.write("other.md", "Bake the sourdough for forty minutes in a Dutch oven.")
    assert delivered(home.serve(), prompt) == ["main//port"]


def test_one_rare_identifier_is_enough_and_its_neighbour_is_not(home):
    home.write("a.md", "OPS-204 froze the interpreter version, since newer ones break the image build.")
    server = home.serve()
    assert delivered(server, "what about OPS-204?") == delivered(server, "ops-204") == ["main//a"]
    assert delivered(server, "what about OPS-205?") == []


@pytest.mark.usefixtures("either_mode")
def test_a_long_note_gives_only_its_matching_section(home):
    filler = "Quarterly budgets are reviewed by the finance committee. " * 30
    home.write("book.md", f"# Handbook\n\n## Money\n\n{filler}\n\n## Gateway\n\n{NOTE}\n\n## More money\n\n{filler}")
    result = inject(home.serve())
    assert [(each["ref"], each["section"]) for each in result["delivered"]] == [("main//book", "Gateway")]
    assert NOTE in result["text"]
    assert "Quarterly" not in result["text"]


def test_limit_and_budget_bound_the_text_and_never_cut_a_note(home):
    for number in range(5):
        home.write(f"{number}.md", f"{NOTE} Copy {number}.")
    server = home.serve()
    full = inject(server)
    assert len(full["delivered"]) == 3
    assert len(delivered(server, limit=5)) == 5
    assert inject(server, budgetChars=len(full["text"]))["text"] == full["text"]
    short = inject(server, budgetChars=len(full["text"]) - 1)
    assert len(short["delivered"]) == 2
    assert [each["reason"] for each in short["withheld"]] == ["over_budget", "over_limit", "over_limit"]
    assert inject(server, budgetChars=20)["text"] == ""


def test_a_session_gets_a_note_once_across_processes_and_again_when_it_changes(home):
    note = home.write("port.md", NOTE)
    server = home.serve()
    assert delivered(server, sessionId="s") == ["main//port"]
    again = home.json("inject", PROMPT, "--session-id", "s")
    assert (again["text"], again["withheld"]) == ("", [{"ref": "main//port", "reason": "already_delivered"}])
    assert delivered(server, sessionId="other") == delivered(server) == delivered(server) == ["main//port"]
    note.write_text(NOTE.replace("7411", "7412"))
    server.call("index/sync")
    assert delivered(server, sessionId="s") == ["main//port"]


def test_of_racing_processes_one_delivers(home):
    home.write("port.md", NOTE)
    servers = [home.serve() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for session in "abcde":
            results = pool.map(lambda server, session=session: delivered(server, sessionId=session), servers)
            assert sorted(results) == [[], [], ["main//port"]]


def test_explain_gives_the_evidence_and_records_nothing(home):
    home.write("port.md", NOTE)
    home.write("wine.md", "Port is a fortified wine from the Douro valley, served after dinner.")
    server = home.serve()
    best, weak = server.call("context/explain", prompt=PROMPT, sessionId="s")["candidates"]
    assert (best["delivered"], weak["reason"]) == (True, "below_threshold")
    assert "pelican" in best["evidence"]["matched"]
    assert weak["evidence"]["score"] < weak["evidence"]["threshold"] <= best["evidence"]["score"]
    assert delivered(server, sessionId="s") == ["main//port"]


@pytest.mark.parametrize(
    ("header", "prompt", "fires"),
    [
        ("keywords: [release*train]", "is the Release Train on time?", True),
        ("match:\n  keywords: ['flak* suite']", "that flaky suite again", True),
        ("keywords: [terraform]", f"{CHATTER} And then terraform. {CHATTER}", True),
        ("keywords: [数据库迁移]", "请先做数据库迁移吧", True),
        ("keywords: [release*train]", "release the night train", False),
        ("keywords: [terraform]", "unterraform", False),
        ("keywords: [test, fix the bug, '*']", "fix the bug and test", False),
    ],
)
def test_a_trigger_phrase_counts_when_it_is_specific(home, header, prompt, fires):
    home.write("a.md", f"---\n{header}\n---\nAsk the duty officer before touching anything shared.")
    assert delivered(home.serve(), prompt) == ["main//a"] * fires


@pytest.mark.parametrize(
    ("prompt", "files", "fires"),
    [
        ("tidy this", ["src/api/v2/users.ts"], True),
        ("tidy this", ["{cwd}/src/api/users.tsx"], True),
        ("tidy src/api/users.ts.", [], True),
        ('File "/srv/app/src/api/users.ts", line 3', [], True),
        ("tidy src/web/users.ts", ["src/api/users.py"], False),
    ],
)
def test_path_globs_match_the_call_s_files_and_paths_in_the_prompt(home, prompt, files, fires):
    home.write("a.md", '---\npaths: ["src/api/**/*.{ts,tsx}", "**"]\n---\nHandlers return problem documents.')
    files = [each.format(cwd=home.cwd) for each in files]
    assert delivered(home.serve(), prompt, files=files) == ["main//a"] * fires


def test_a_damaged_state_database_gives_an_empty_context_and_the_cause(home):
    home.write("port.md", NOTE)
    write(home.root / "data/sidecar/state.db", "not a database " * 100)
    result = inject(home.serve(), sessionId="s")
    assert result["text"] == ""
    assert "state.db" in result["warnings"][0]


def test_a_locked_state_database_gives_an_empty_context_and_marks_nothing(home):
    home.write("port.md", NOTE)
    server = home.serve()
    inject(server, sessionId="first")
    holder = sqlite3.connect(home.root / "data/sidecar/state.db", isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    assert inject(server, sessionId="s")["text"] == ""
    holder.close()
    assert delivered(server, sessionId="s") == ["main//port"]


@pytest.mark.usefixtures("either_mode")
def test_a_plain_question_in_common_words_is_answered(home):
    home.write(
        "tests.md", "# Running tests\n\nRun the unit tests with `make test`, and the slow suite with `make e2e`."
    )
    home.write("main.md", "Never push to main.")
    server = home.serve()
    assert delivered(server, "how do I run the tests?") == ["main//tests"]
    assert delivered(server, "can I push to main?") == ["main//main"]
    assert delivered(server, "fix the failing test") == []


@pytest.mark.usefixtures("either_mode")
def test_a_well_known_name_alone_pulls_in_no_note(home):
    home.write("rota.md", "The lunch rota lives on GitHub, beside README.md, and is edited on macOS every Friday.")
    server = home.serve()
    for prompt in (
        "open a pull request on GitHub for the parser",
        "take a screenshot on macOS",
        "fix the typo in README.md",
    ):
        assert delivered(server, prompt) == [], prompt
    assert delivered(server, "where is the lunch rota") == ["main//rota"]
