"""The kinds of prompt that a gate gets wrong, each beside a prompt that the same notes do answer."""

import json

import pytest

from tests.home import refs

pytestmark = pytest.mark.usefixtures("either_mode")

WORKFLOW = """# Git workflow

Always run the checks before you commit. Write the commit message in the imperative, then push your branch and
open a pull request. Never push straight to main.
"""
BUN = """# Use Bun instead of Node.js

Default to Bun for everything in this repository.

- Use `bun <file>` instead of `node <file>` or `ts-node <file>`.
- Use `bun install` instead of `npm install`, `yarn install` or `pnpm install`.
- Use `bun run <script>` instead of `npm run <script>`.
- Bun loads `.env` by itself, so do not add dotenv.
"""
TOPICS = (
    "invoices",
    "email reminders",
    "the customer portal",
    "currency conversion",
    "audit logging",
    "user roles",
    "the export to CSV",
    "rate limits",
)


def spec(topic):
    steps = ("Design the schema", "Write the handler", "Add tests", "Refactor the old code", "Update the docs")
    return (
        f"# Feature: {topic}\n\nThis task adds {topic} to the ledger, as agreed at planning.\n\n"
        + "".join(f"- [x] {step} for {topic}\n" for step in steps)
        + "\nWork log: continued working on the task. Reviewed the change, and it went out with the next commit.\n"
    )


def readme():
    return "# Ledger\n\nA billing service.\n\n" + "".join(
        f"## {topic.capitalize()}\n\nThe service supports {topic}. It is configured in the settings file, covered by "
        f"the tests, and described with examples in the docs folder, which also has the design and its history.\n\n"
        for topic in (*TOPICS, "logging", "the database", "deployment", "the API", "styling", "errors", "the build")
    )


def delivered(server, prompt, **params):
    return refs(server.call("context/inject", prompt=prompt, **params)["delivered"])


@pytest.fixture
def project(home):
    home.write("rules/git-workflow.md", WORKFLOW)
    home.write("README.md", readme())
    for number, topic in enumerate(TOPICS, start=8):
        home.write(f"tasks/{number:03}-{topic.replace(' ', '-')}.md", spec(topic))
    return home


@pytest.mark.parametrize("is_alone", [True, False])
@pytest.mark.parametrize(
    ("note", "passing", "asking"),
    [
        (
            "Expense claims go to finance by the 25th. The form is linked from CONTRIBUTING.md.",
            "fix the typo in CONTRIBUTING.md",
            "when are expense claims due?",
        ),
        (
            "The nightly licence audit runs after pytest, and mails its report to legal.",
            "run pytest",
            "who gets the licence audit report?",
        ),
        (
            "The demo laptop in reception boots from an old copy of docker-compose.yml, so leave it plugged in.",
            "add a redis service to docker-compose.yml",
            "can I unplug the demo laptop in reception?",
        ),
        (
            "Release notes are drafted by marketing on Thursdays, and pasted into HISTORY.md.",
            "fix the date in HISTORY.md",
            "who drafts the release notes?",
        ),
    ],
    ids=["file", "tool", "compound file", "file and a common word"],
)
def test_a_note_that_only_mentions_a_name_stays_out(home, request, is_alone, note, passing, asking):
    if not is_alone:
        request.getfixturevalue("project")
    home.write("memories/aside.md", note)
    server = home.serve()
    assert "main//memories/aside" not in delivered(server, passing)
    assert delivered(server, asking) == ["main//memories/aside"]


@pytest.mark.parametrize(
    "note", ["Run pytest with -x, since the suite takes an hour.", "In CI, never run pytest as root."]
)
def test_a_note_about_the_name_arrives(home, note):
    home.write("memories/a.md", note)
    assert delivered(home.serve(), "run pytest") == ["main//memories/a"]


def test_a_prompt_that_says_nothing_gets_nothing(project):
    server = project.serve()
    for prompt in ("Refactor now", "yes, add it", "continue", "add tests"):
        assert delivered(server, prompt) == [], prompt
    assert "main//tasks/009-email-reminders" in delivered(server, "how were email reminders designed?")


def test_a_weak_runner_up_neither_rides_along_nor_comes_later(home):
    home.write("port.md", "The pelican gateway listens on port 7411 in staging.")
    home.write("lunch.md", "The canteen by the north gateway closes early on Fridays, when the staff have a meeting.")
    server, prompt = home.serve(), "which port does the pelican gateway listen on"
    assert delivered(server, prompt, sessionId="s") == ["main//port"]
    assert delivered(server, prompt, sessionId="s") == []


def test_an_instruction_is_at_least_led_to_the_rule_and_gets_no_spec(project):
    result = project.serve().call("context/inject", prompt="go ahead and commit and push this change", leads=1)
    assert set(refs(result["delivered"])) <= {"main//rules/git-workflow"}
    assert "main//rules/git-workflow" in refs(result["delivered"] + result["leads"])


def test_a_readme_that_touches_every_topic_stays_out(project):
    server = project.serve()
    for prompt in ("add logging to the API", "the build has errors", "change the styling of the settings page"):
        assert "main//README" not in delivered(server, prompt), prompt


def test_a_rule_about_a_command_arrives_even_as_the_only_note(home):
    home.write("rules/bun_over_node.md", BUN)
    server = home.serve()
    assert delivered(server, "npm install zod") == ["main//rules/bun_over_node"]
    assert delivered(server, "make the header sticky") == []


def test_a_task_is_found_by_its_number(project):
    server = project.serve()
    for prompt in ("continue working on task 011", "what is left of task 11?"):
        assert delivered(server, prompt) == ["main//tasks/011-currency-conversion"], prompt
    assert delivered(server, "continue working on task 077") == delivered(server, "wait 11 seconds") == []


@pytest.mark.parametrize(
    ("note", "prompt", "other"),
    [
        ("OPS-204 froze the interpreter version, since newer ones break the image build.", "OPS-204", "OPS-205"),
        ("部署之前必须先运行数据库迁移，否则服务无法启动。", "部署前要先做数据库迁移吗", "把按钮改成红色"),
    ],
    ids=["ticket", "chinese"],
)
def test_a_bundle_of_one_note_answers_and_keeps_silent(home, note, prompt, other):
    home.write("a.md", note)
    server = home.serve()
    assert (delivered(server, prompt), delivered(server, other)) == (["main//a"], [])


def test_a_ticket_alone_finds_the_long_note_that_mentions_it(project):
    project.write("ops.md", readme() + "## Incidents\n\nOPS-204 froze the interpreter version for a month.\n")
    server = project.serve()
    assert (delivered(server, "what about OPS-204?"), delivered(server, "OPS-205")) == (["main//ops"], [])


def test_cues_bring_a_note_that_shares_no_word_and_are_never_delivered(home):
    text, prompt = "Reach it through the bastion, with the team key.", "why does the staging database time out"
    home.write("plain.md", text)
    assert delivered(home.serve(), prompt) == []
    home.write("cued.md", f"---\ngenre: rule\ncues: {json.dumps(['the staging database times out'])}\n---\n{text} ")
    result = home.serve().call("context/inject", prompt=prompt)
    assert refs(result["delivered"]) == ["main//cued"]
    assert "staging" not in result["text"]


def test_a_trigger_is_seated_before_a_better_match(home):
    home.write("port.md", "The pelican gateway listens on port 7411 in staging.")
    home.write("duty.md", "---\nkeywords: [pelican]\n---\nAsk the duty officer before touching anything shared.")
    assert delivered(home.serve(), "which port does the pelican gateway listen on", limit=1) == ["main//duty"]


def test_explain_says_what_raised_and_lowered_the_chance_in_the_typed_words(home):
    home.write("a.md", "Retrying failed deliveries is capped at five attempts. See CONTRIBUTING.md.")
    explained = home.serve().call("context/explain", prompt="Deliveries keep retrying, says CONTRIBUTING.md")
    evidence = explained["candidates"][0]["evidence"]
    factors = {each["name"]: each for each in evidence["factors"]}
    assert 0 < evidence["chance"] == evidence["score"] <= 1
    assert {"Deliveries", "retrying"} <= set(evidence["matched"])
    assert factors["words"]["effect"] > 0
    assert "retrying" in factors["words"]["text"]


def test_explain_says_that_a_word_is_only_mentioned_in_passing(home):
    home.write("memories/a.md", "The nightly licence audit runs after pytest, and mails its report to legal.")
    [candidate] = home.serve().call("context/explain", prompt="run pytest")["candidates"]
    factors = {factor["name"]: factor for factor in candidate["evidence"]["factors"]}
    assert candidate["evidence"]["chance"] < candidate["evidence"]["threshold"]
    assert factors["lone_word"]["effect"] < 0
    assert factors["lone_word"]["text"] == "it only mentions pytest, in passing"


@pytest.mark.parametrize(
    ("cue", "typed"),
    [
        ("run the tests", "Run the tests!"),
        ("add zod as a dependency", "add zod as a dependency"),
        ("don't force-push", "Dont force push."),
        ("continue", "continue"),
        ("提交代码", "提交代码。"),
    ],
)
def test_a_prompt_that_is_a_cue_gets_its_note_at_any_eagerness(project, cue, typed):
    project.write("rules/kiln.md", f"---\ncues: {json.dumps([cue])}\n---\nLet the kiln cool overnight before glazing.")
    for number in range(6):
        rival_cues = json.dumps([f"{cue} {cue} {number}"])
        project.write(f"rival-{number}.md", f"---\ncues: {rival_cues}\n---\nShelf {number} holds the stoneware.")
    server = project.serve({"injection": {"eagerness": "low"}})
    assert delivered(server, typed)[:1] == ["main//rules/kiln"]
    assert "main//rules/kiln" not in delivered(server, "make the header sticky")


def test_a_cue_goes_around_the_threshold_and_nothing_else(home):
    for number in range(4):
        home.write(f"{number}.md", f"---\ncues: [run the tests]\n---\nShelf {number} holds the glazed stoneware.")
    home.write("old.md", "---\ncues: [run the tests]\nstatus: deprecated\n---\nLet the kiln cool overnight.")
    result = home.serve().call("context/inject", prompt="run the tests")
    assert len(result["delivered"]) == 3
    assert sorted(withheld["reason"] for withheld in result["withheld"]) == ["not_current", "over_limit"]


@pytest.mark.parametrize("prompt", ["open a PR for this", "ok, now open a PR for this please"])
def test_a_long_note_that_matches_by_its_cue_gives_its_opening_and_not_its_footer(home, prompt):
    filler = "Say what changed and why, in words that a newcomer could follow.\n" * 30
    home.write(
        "rules/reviews.md",
        "---\ncues: [open a PR for this]\n---\n# Asking for review\n\nKeep each change small.\nName one reviewer.\n\n"
        f"## Titles\n\n{filler}\n## Descriptions\n\n{filler}\n## Reference\n\n{filler}See the PR template.\n",
    )
    text = home.serve().call("context/inject", prompt=prompt)["text"]
    assert "Keep each change small." in text
    assert "Descriptions; Reference" in text
    assert "template" not in text


def test_a_prompt_that_names_a_note_and_asks_about_one_section_gets_that_section(home):
    filler = "The team looks over each step before it goes ahead.\n" * 30
    home.write(
        "shipping.md",
        f"# Shipping\n\nFreeze the branch.\n{filler}\n## Rollback\n\nRestore the snapshot.\n{filler}",
    )
    text = home.serve().call("context/inject", prompt="what does shipping.md say about a rollback?")["text"]
    assert "Restore the snapshot." in text
    assert "Freeze the branch." not in text


def test_small_talk_gets_no_lead_whatever_the_agent_said(project):
    project.write("rules/manners.md", "Always say thanks, and never continue without a yes from the reviewer.")
    server = project.serve({"injection": {"eagerness": "high"}})
    for prompt in ("thanks", "continue", "Yes, go ahead."):
        result = server.call("context/inject", prompt=prompt, reply="Shall I commit and push?", leads=3)
        assert result["text"] == "", prompt
    assert server.call("context/inject", prompt="commit and push", leads=3)["text"]


def test_a_plain_question_is_answered_among_many_notes_that_say_the_same(home):
    for number in range(40):
        home.write(f"copy{number}.md", f"The pelican gateway listens on port 7411. Copy {number}.")
    assert len(delivered(home.serve(), "which port does the pelican gateway listen on")) == 3


def test_the_reply_raises_the_note_that_it_is_about(project):
    server = project.serve()

    def chance(**params):
        found = server.call("context/explain", prompt="ok, write the handler for currency", **params)["candidates"]
        return next(each["evidence"]["chance"] for each in found if "011" in each["ref"])

    assert chance(reply="Next comes currency conversion. Shall I start?") > chance()
    assert chance(reply="Next comes audit logging. Shall I start?") <= chance()


def test_a_one_word_match_scores_below_a_full_match(home):
    home.write("port.md", "The pelican gateway listens on port 7411 in staging.")
    server = home.serve()
    full, partial = (
        server.call("knowledge/search", query=query)["hits"][0]["score"]
        for query in ("pelican gateway port", "port wine from the Douro valley")
    )
    assert 0 < partial < 0.7 * full <= 0.7
