import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest

from sidecar.api.table import METHODS
from sidecar.cli import terminal
from sidecar.cli.root import root
from tests.home import refs, snapshot, write

ROOT = Path(__file__).parent.parent


def test_init_makes_the_first_prompt_find_the_docs_and_a_second_run_changes_nothing(home):
    home.settings.unlink()
    home.git("init")
    write(home.cwd / "docs/gateway.md", "The pelican gateway listens on port 7411.")
    assert "could not be fetched" in home.run("init", "--yes").stderr
    assert refs(home.json("inject", "which port does the pelican gateway use")["delivered"]) == ["docs//gateway"]
    bundles = {each["name"]: each for each in home.json("status")["bundles"]}
    assert {name: each["writable"] for name, each in bundles.items()} == {
        "personal": True,
        "project": True,
        "docs": False,
    }
    assert not Path(bundles["personal"]["path"]).is_relative_to(home.cwd)
    assert home.json("remember", "wombat")["ref"] == "project//memories/wombat"
    before = snapshot(home.cwd), home.settings.read_bytes()
    home.run("init", "--yes", "--no-model")
    assert (snapshot(home.cwd), home.settings.read_bytes()) == before


def test_a_folder_serves_as_a_bundle_with_no_set_up(home):
    home.settings.unlink()
    write(home.cwd / "my notes/a.md", "wombat")
    assert refs(home.json("search", "--bundle", "my notes", input="wombat")["hits"]) == ["my-notes//a"]
    assert home.json("index", "--bundle", "my notes")["notes"] == 1
    id = home.json("remember", "numbat", "--bundle", "my notes")["proposalId"]
    assert home.json("proposal", "revert", id, "--bundle", "my notes")["status"] == "reverted"


def test_exit_status_tells_a_refusal_from_a_usage_error(home):
    assert "There is no note" in home.run("show", "missing", status=1).stderr
    assert "limit" in home.run("search", "x", "--limit", "0", status=2).stderr
    assert "No such command" in home.run("serch", status=2).stderr


def test_a_note_s_control_characters_never_reach_the_terminal(home):
    home.write("a.md", "# Wombat \x1b]0;x\x07\n\nThe wombat \x1b[2J\x9b\u202e digs burrows. 👩\u200d💻")
    for command in (["show", "a"], ["search", "wombat"], ["list"], ["inject", "wombat digs burrows"]):
        assert not re.search("[\x1b\x07\x9b\u202e]", home.run(*command).stdout)
    assert "<U+202E> digs burrows. 👩\u200d💻" in home.run("show", "a").stdout


def test_explain_shows_a_verdict_for_each_candidate(home):
    home.write("a.md", "The pelican gateway listens on port 7411.")
    assert re.match(r"delivered +main//a\n +by words", home.run("inject", "--explain", "pelican gateway port").stdout)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_method_has_a_command_whose_examples_parse(method):
    words = method.words
    command = root()
    for word in words:
        command = command.get_command(None, word)
    assert command.help
    for example in method.examples:
        given = shlex.split(re.split(r" [<>|] ", example)[0])
        assert given[: len(words)] == words
        command.make_parser(command.context_class(command)).parse_args(given[len(words) :])


def test_the_shell_completes_commands(home):
    assert "_SIDECAR_COMPLETE" in home.run("completion", "bash").stdout
    home.env |= {"_SIDECAR_COMPLETE": "bash_complete", "COMP_WORDS": "sidecar rem", "COMP_CWORD": "1"}
    assert home.run().stdout.split() == ["plain,remember"]


def test_the_published_schema_and_reference_are_current(home):
    assert (ROOT / "docs/schema.json").read_text("utf-8") == home.run("schema").stdout
    assert (ROOT / "docs/methods.md").read_text("utf-8") == home.run("schema", "--markdown").stdout


def test_results_follow_the_published_schema(home):
    schema = json.loads((ROOT / "docs/schema.json").read_bytes())
    server = home.serve()
    for name, params in {
        "knowledge/remember": {"text": "The pelican gateway listens on port 7411.", "name": "a"},
        "sidecar/status": {},
        "index/sync": {},
        "knowledge/search": {"query": "pelican"},
        "knowledge/list": {},
        "knowledge/show": {"ref": "memories/a"},
        "context/inject": {"prompt": "pelican gateway port"},
        "context/explain": {"prompt": "pelican gateway port"},
    }.items():
        jsonschema.validate(server.call(name, **params), schema["methods"][name]["result"] | {"$defs": schema["$defs"]})


def test_a_message_names_the_flag_and_not_the_wire_field(home):
    home.write("a.md", "Text.")
    said = home.run("proposal", "create", "update", "a", status=2).stderr
    assert ("--content" in said, "--successor-ref" in said, "successorRef" in said) == (True, True, False)
    assert "--limit" in home.run("search", "x", "--limit", "0", status=2).stderr


def test_columns_line_up_whatever_the_width_of_their_characters(capsys):
    terminal.table([["部署", "wide"], ["e\u0301", "combining"], ["\x1b", "spelled out"]])
    assert capsys.readouterr().out.splitlines() == [
        "部署      wide",
        "e\u0301         combining",
        "<U+001B>  spelled out",
    ]
