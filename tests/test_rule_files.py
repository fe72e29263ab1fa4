"""A single file of rules, such as .cursorrules, is a bundle."""

import json

import pytest

from tests.home import eventually, refs, write
from tests.test_agent_hook import NOTE, PROMPT, context, run, start

REF = "cursorrules//.cursorrules"


@pytest.fixture
def rules(home):
    home.git("init")
    write(home.cwd / "neighbour.md", "The wombat digs at night.")
    return write(home.cwd / ".cursorrules", NOTE)


def test_a_rule_file_is_delivered_and_shown_and_never_written(home, rules):
    assert "with 1 note" in home.run("bundle", "add", ".cursorrules").stdout
    server = home.serve()
    assert refs(server.call("context/inject", prompt=PROMPT)["delivered"]) == [REF]
    assert NOTE in home.run("show", REF).stdout
    assert "read-only" in home.run("remember", "Numbats eat termites", "--bundle", "cursorrules", status=1).stderr
    assert "cursorrules: 1 indexed" in home.run("doctor").stdout
    assert "already the bundle" in home.run("bundle", "add", ".cursorrules", status=1).stderr


def test_init_offers_each_rule_file_and_no_other_file_of_their_folder_is_read(home, rules):
    write(home.cwd / ".windsurfrules", "Numbats eat termites.")
    write(home.cwd / ".github/copilot-instructions.md", "Quokkas live on an island.")
    assert "Added .cursorrules (Cursor rules)" in home.run("init", "--no-model").stdout
    found = {word: refs(home.json("search", word)["hits"]) for word in ("pelican", "termites", "quokkas", "wombat")}
    assert found == {
        "pelican": [REF],
        "termites": ["windsurfrules//.windsurfrules"],
        "quokkas": ["github-copilot-instructions//copilot-instructions"],
        "wombat": [],
    }
    home.run("show", "cursorrules//neighbour", status=1)


def test_a_server_follows_a_rule_file_that_is_edited_removed_and_made_again(home, rules):
    home.run("bundle", "add", ".cursorrules")
    server = home.serve()

    def found(word):
        return refs(server.call("knowledge/search", query=word)["hits"])

    write(rules, "Numbats eat termites.")
    eventually(lambda: found("termites") == [REF])
    rules.unlink()
    eventually(lambda: found("termites") == [])
    assert f"has no file at {rules}" in str(server.call("sidecar/status")["warnings"])
    write(rules, "Quokkas live on an island.")
    eventually(lambda: found("quokkas") == [REF])


def test_a_rule_file_is_pinned_for_other_agents_and_withheld_from_the_one_that_loads_it(home, rules):
    write(home.cwd / ".github/copilot-instructions.md", "Quokkas live on an island.")
    home.run("init", "--no-model")
    for_codex = context(start(home, agent="codex"))
    assert NOTE in for_codex and "Quokkas" in for_codex
    event = {"hook_event_name": "sessionStart", "conversation_id": "c", "workspace_roots": [str(home.cwd)]}
    for_cursor = str(run(home, "cursor", input=json.dumps(event).encode()))
    assert NOTE not in for_cursor and "Quokkas" in for_cursor


def test_a_file_inside_another_bundle_belongs_only_to_its_own(home):
    home.run("bundle", "add", home.write("gateway.md", NOTE))
    assert refs(home.json("search", "pelican")["hits"]) == ["gateway//gateway"]


def test_a_file_that_cannot_be_a_bundle_is_refused_with_the_cause(home, rules):
    write(home.cwd / ".env", "A=1")
    assert "neither a Markdown file" in home.run("bundle", "add", ".env", status=1).stderr
    assert "read-only" in home.run("bundle", "add", ".cursorrules", "--writable", status=1).stderr
