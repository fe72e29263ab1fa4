"""What a newcomer meets first: the help, a bare `sidecar`, `propose`, and a first `lint`."""

import re

import pytest

from sidecar.api.table import COMMAND_POWERS
from sidecar.cli import menu
from sidecar.errors import InvalidParams, Refusal
from tests.core import Core
from tests.home import snapshot, write

VPN = "Staging deploys need the VPN."


def test_every_command_is_in_one_section():
    listed = [name for section in (menu.EVERYDAY | menu.OTHERS).values() for name in section]
    assert sorted(listed) == sorted({words.split()[0] for words in COMMAND_POWERS})


def test_the_help_gives_each_summary_whole_on_one_line_and_names_every_command(home):
    home.env["COLUMNS"] = "80"
    overview = home.run("--help").stdout
    everything = home.run("help", "all").stdout
    everyday = {name for section in menu.EVERYDAY.values() for name in section}
    for name, summary in menu.SUMMARIES.items():
        line = re.compile(rf"(?m)^  {name} +{re.escape(summary)}$")
        assert line.search(everything)
        assert bool(line.search(overview)) == (name in everyday)
        assert re.search(rf"\b{name}\b", overview)
    assert "..." not in home.run("proposal", "--help").stdout.partition("Commands:")[2]


def next_step(home):
    return re.search("(?m)^Next: (.*)", home.run().stdout)[1]


def test_a_bare_sidecar_leads_from_an_empty_folder_to_a_working_workspace(home):
    home.settings.unlink()
    assert next_step(home) == "sidecar init"
    assert not snapshot(home.cwd)
    home.git("init")
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "notes"\n')
    (home.cwd / "notes").mkdir()
    assert next_step(home) == "sidecar trust"
    home.run("trust", "--yes")
    assert next_step(home) == "sidecar install claude-code"
    home.run("install", "claude-code", "--yes")
    assert next_step(home) == "sidecar learn"
    id = home.json("propose", VPN)["id"]
    assert next_step(home) == "sidecar review"
    home.run("proposal", "accept", id)
    assert next_step(home) == "sidecar share"
    home.git("add", ".")
    home.git("commit", "-m", "Notes")
    assert next_step(home) == "sidecar report"
    assert home.json("report")["path"] == str(home.cwd / "sidecar-report.html")


def test_a_bare_sidecar_names_the_fault_in_broken_settings(home):
    write(home.settings, "[bundles")
    shown = home.run()
    assert "config.toml" in shown.stderr
    assert "Next: sidecar doctor" in shown.stdout


def test_propose_names_a_new_note_and_changes_nothing_until_it_is_accepted(home):
    made = home.json("propose", "Use", "pnpm", "here", "--command", "npm install", "--guard", "deny")
    assert (made["kind"], made["ref"], made["status"]) == ("create", "main//memories/use-pnpm-here", "pending")
    assert not snapshot(home.bundle)
    home.run("proposal", "accept", made["id"])
    assert home.json("explain", "--command", "npm install zod")["delivered"][0]["guard"] == "deny"
    assert home.json("propose", "--ref", made["ref"], "--retire", "--reason", "Gone")["kind"] == "retire"
    assert home.json("propose", "--ref", made["ref"], "-", input="Use bun here.")["kind"] == "update"


def test_propose_makes_the_note_at_a_ref_only_if_it_is_not_there(home):
    home.write("vpn.md", VPN)
    with Core(home) as core:
        assert core.call("knowledge/propose", text="The VPN is gone.", ref="vpn")["kind"] == "update"
        assert core.call("knowledge/propose", text="Use the tunnel.", ref="tunnel")["kind"] == "create"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("proposed", "written"),
    [
        ("Use bun.", "---\ncommands: [npm]\nguard: deny\n---\nUse bun.\n"),
        ("---\ntags: [js]\n---\nUse bun.", "---\ntags: [js]\n---\nUse bun.\n"),
    ],
)
def test_proposed_text_keeps_the_note_s_frontmatter_unless_it_has_its_own(home, line_end, proposed, written):
    file = home.write("npm.md", "---\ncommands: [npm]\nguard: deny\n---\nUse pnpm.\n".replace("\n", line_end))
    with Core(home) as core:
        core.call("proposal/accept", id=core.call("knowledge/propose", text=proposed, ref="npm")["id"])
    assert file.read_bytes().decode() == written.replace("\n", line_end)


@pytest.mark.parametrize("change", [{"text": "It is 7412."}, {"retire": True, "reason": "Gone"}])
def test_a_change_to_a_section_is_not_taken_for_one_to_its_whole_note(home, change):
    home.write("vpn.md", "# VPN\n\n## Host\n\nIt is pelican.\n\n## Port\n\nIt is 7411.\n")
    with Core(home) as core, pytest.raises(Refusal, match="names a section"):
        core.call("knowledge/propose", ref="vpn#port", **change)


def test_propose_refuses_a_repeat_and_keeps_apart_notes_that_begin_alike(home):
    home.write("vpn.md", VPN)
    with Core(home) as core:
        first = core.call("knowledge/propose", text="# Port\n\nIt is 7411.")
        second = core.call("knowledge/propose", text="# Port\n\nIt is 7412 in staging.")
        assert first["ref"] != second["ref"]
        for repeat in (VPN, "# Port\n\nIt is 7411."):
            with pytest.raises(Refusal, match="already"):
                core.call("knowledge/propose", text=repeat)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"text": " "}, "empty"),
        ({"retire": True}, "`ref`"),
        ({"text": VPN, "baseHash": "0"}, "`ref`"),
        ({"text": VPN, "ref": "vpn", "retire": True}, "no `text`"),
        ({"ref": "vpn", "retire": True}, "needs `successorRef` or `reason`.$"),
        ({"text": VPN, "successorRef": "vpn"}, "`retire`"),
    ],
)
def test_propose_names_what_is_wrong_with_its_params(home, params, cause):
    with Core(home) as core, pytest.raises(InvalidParams, match=cause):
        core.call("knowledge/propose", **params)


def test_a_broken_link_in_a_read_only_bundle_fails_lint_only_when_it_is_asked_about(home):
    write(home.cwd / "docs/guide.md", "The pelican gateway has [an API](api.md).")
    home.configure(f"[bundles.docs]\npath = '{home.cwd / 'docs'}'\nwritable = false")
    with Core(home) as core:
        linted = core.call("knowledge/lint")
        assert [(problem["code"], problem["severity"]) for problem in linted["problems"]] == [
            ("broken-link", "information")
        ]
        assert not linted["failed"]
        assert core.call("knowledge/lint", bundle="docs")["failed"]
        assert core.call("knowledge/lint", refs=["docs//guide"])["failed"]
        home.write("ours.md", "The heron service has [a runbook](runbook.md).")
        assert core.call("knowledge/lint")["failed"]
