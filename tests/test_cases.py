"""`sidecar test`."""

import tomllib
from xml.etree import ElementTree

import pytest

from tests.home import snapshot, write

GATEWAY, PROMPT = "The pelican gateway listens on port 7001.\n", "which port does the pelican gateway listen on"
CASES = f"""
[[case]]
prompt = "{PROMPT}"
deliver = ["gateway"]
withhold = ["bun"]

[[case]]
command = "cd web && npm install left-pad"
deliver = ["project//bun"]

[[case]]
file = "web/app.ts"
deliver = ["bun"]

[[case]]
prompt = "what do numbat colonies eat besides termites"
silent = true
"""


@pytest.fixture(autouse=True)
def workspace(home):
    home.write("personal.md", "Numbat colonies eat nothing besides termites.\n")
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    write(home.cwd / "kb/gateway.md", GATEWAY)
    write(home.cwd / "kb/bun.md", '---\ncommands: [npm install]\npaths: ["web/**"]\n---\nUse bun for packages.\n')
    write(home.cwd / "sidecar.tests.toml", CASES)


def test_cases_run_without_trust_or_personal_notes_and_record_nothing(home):
    done = home.run("test")
    assert (done.stdout.splitlines()[-1], done.stderr) == ("4 of 4 cases pass, by words alone, without the model.", "")
    assert snapshot(home.root / "data") == {}
    assert "termites" in home.run("inject", "what do numbat colonies eat besides termites").stdout


def test_a_warning_is_shown_though_its_text_holds_the_word_trust(home):
    home.configure("trustEverything = true")
    warnings = home.run("test").stderr
    assert "unknown key `trustEverything`" in warnings
    assert "is not trusted" not in warnings


def test_a_failure_exits_1_with_its_evidence_also_in_junit(home):
    write(home.cwd / "kb/numbat.md", "Numbat colonies eat <ants> besides termites.\n")
    (home.cwd / "kb/gateway.md").unlink()
    shown = home.run("test", "--junit", "report.xml", status=1).stdout
    assert "gateway was not delivered" in shown and "project//numbat was delivered: by " in shown
    cases = ElementTree.parse(home.cwd / "report.xml").iter("testcase")
    assert [each.find("failure") is not None for each in cases] == [True, False, False, True]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[[case]]\nprompt = "a"\ndelivers = ["b"]', "delivers"),
        ('[[case]]\nprompt = "a"\nfile = "b"', "one of"),
        ("[[case]", "sidecar.tests.toml"),
        ("", "has no case"),
        (f'mode = "model"\n{CASES}', "model pull"),
    ],
)
def test_a_file_that_cannot_be_run_fails_with_the_cause(home, content, cause):
    write(home.cwd / "sidecar.tests.toml", content)
    assert cause in home.run("test", status=1).stderr


def test_the_file_chooses_the_mode(home, model):
    assert home.json("test")["semantic"]
    write(home.cwd / "sidecar.tests.toml", f'mode = "lexical"\n{CASES}')
    assert not home.json("test")["semantic"]


def test_a_bundle_from_git_is_not_fetched_without_trust(home):
    write(home.cwd / "sidecar.toml", f'[bundles.org]\ngit = "{home.root.as_uri()}/none"\nrev = "{"a" * 40}"\n')
    assert "sidecar trust" in home.run("test", status=1).stderr


def test_an_explanation_becomes_a_case(home):
    (home.cwd / "sidecar.tests.toml").unlink()
    home.run("explain", prompt := f'{PROMPT}?\n"""', "--add-test")
    home.run("explain", "--command", "ls", "--add-test")
    assert tomllib.loads((home.cwd / "sidecar.tests.toml").read_text())["case"] == [
        {"prompt": prompt, "deliver": ["project//gateway"]},
        {"command": "ls", "silent": True},
    ]
    home.run("test")


def test_a_base_shows_the_notes_and_deliveries_that_changed(home):
    for command in (["init"], ["add", "."], ["commit", "-m", "first"]):
        home.git(*command)
    assert home.run("test", "--base", "HEAD").stdout.count("None.") == 2
    (home.cwd / "kb/gateway.md").unlink()
    shown = home.run("test", "--base", "HEAD", status=1).stdout
    assert "- Removed `project//gateway`" in shown
    assert f"| `{PROMPT}` | `project//gateway` | silence |" in shown
    assert "no commit" in home.run("test", "--base", "nowhere", status=1).stderr


def test_review_warns_of_a_proposal_that_would_break_a_case(home):
    home.run("trust", "--yes")
    server = home.serve()

    def warnings(content):
        id = server.call("proposal/create", kind="update", ref="project//gateway", content=content)["id"]
        return server.call("proposal/diff", id=id).get("warnings", [])

    assert warnings(GATEWAY.replace("7001", "7002")) == []
    assert PROMPT in warnings("Wombats dig burrows at night.\n")[0]
