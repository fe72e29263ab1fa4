"""Renaming a note: by command, from a link, and by renaming its file in an editor."""

import os
import signal

import pytest

import sidecar.files
from tests.core import Core
from tests.editor import CAPABILITIES, Editor
from tests.home import eventually, refs, snapshot, write
from tests.test_durability import in_child

VPN = "# Staging VPN\n\nThe tunnel uses port 7411.\n\n## Keys\n"


@pytest.fixture
def server(home):
    home.write("ops/vpn.md", VPN)
    home.write("deploy.md", "Deploy through [[vpn#Keys]].\n")
    return home.serve(capabilities=CAPABILITIES)


def doubts(server):
    return {each["ref"]: each["complaints"] for each in server.call("knowledge/doubts")["notes"]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[[vpn]] ![[vpn#Keys|the keys]]", "[[new tunnel]] ![[new tunnel#Keys|the keys]]"),
        ("[[ops/vpn]] [[main//ops/vpn.md]]", "[[net/new tunnel]] [[main//net/new tunnel.md]]"),
        ("[a](ops/vpn.md#keys) [b](./ops/vpn.md)", "[a](net/new%20tunnel.md#keys) [b](./net/new%20tunnel.md)"),
        ("[a][1]\r\n\r\n[1]: /ops/vpn.md\r\n", "[a][1]\r\n\r\n[1]: /net/new%20tunnel.md\r\n"),
        ("---\nxrefs: [ops/vpn, deploy]\n---\nText", "---\nxrefs: [net/new tunnel, deploy]\n---\nText"),
        ("---\rxrefs: [ops/vpn]\r---\rText", "---\rxrefs: [net/new tunnel]\r---\rText"),
        ("[[Staging VPN]] `[[vpn]]` vpn", "[[Staging VPN]] `[[vpn]]` vpn"),
    ],
)
def test_each_link_follows_in_its_own_style_and_a_revert_restores_every_byte(home, server, before, after):
    file = home.write("a.md", before)
    original = snapshot(home.bundle)
    id = server.call("knowledge/move", ref="ops/vpn", to="net/new tunnel")["proposalId"]
    moved = snapshot(home.bundle)
    assert file.read_bytes().decode() == after
    assert not [each for each in server.call("knowledge/lint")["problems"] if each["code"] == "broken-link"]
    server.call("proposal/revert", id=id)
    assert snapshot(home.bundle) == original
    server.call("proposal/redo", id=id)
    assert snapshot(home.bundle) == moved


def test_the_note_s_own_links_follow_too(home, server):
    home.write("ops/map.png", b"")
    home.write(
        "ops/a.md", "---\nxrefs: [vpn]\n---\n[v](vpn.md) ![map.png](map.png) [me](a.md) [w](https://a.example/)\n"
    )
    home.run("move", "ops/a", "b")
    assert (home.bundle / "b.md").read_text() == (
        "---\nxrefs: [ops/vpn]\n---\n[v](ops/vpn.md) ![map.png](ops/map.png) [me](b.md) [w](https://a.example/)\n"
    )


def test_a_short_name_that_another_note_has_is_written_in_full(home, server):
    home.write("tunnel.md", "Another.\n")
    server.call("knowledge/move", ref="ops/vpn", to="ops/tunnel")
    assert (home.bundle / "deploy.md").read_text() == "Deploy through [[ops/tunnel#Keys]].\n"


def test_feedback_and_pending_proposals_follow(home, either_store, server):
    def propose(kind, ref, **more):
        return server.call("proposal/create", kind=kind, ref=ref, **more)["id"]

    home.write("old.md", "Old.\n")
    ids = [
        propose("retire", "old", successorRef="ops/vpn"),
        propose("update", "ops/vpn", content=VPN.replace("7411", "7412")),
        propose("update", "deploy", content="Deploy early through [[vpn#Keys]].\n"),
    ]
    assert server.call("context/inject", prompt="which port does the staging VPN tunnel use")["delivered"]
    for ref in ("ops/vpn", "deploy"):
        server.call("feedback/record", ref=ref, signal="negative", reason="Wrong.")
    assert server.call("knowledge/move", ref="ops/vpn", to="tunnel")["proposals"] == ids
    assert doubts(server) == {"main//deploy": ["Wrong."], "main//tunnel": ["Wrong."]}
    assert server.call("context/receipts")["receipts"][0]["delivered"][0]["movedTo"] == "main//tunnel"
    assert [each["id"] for each in server.call("proposal/list", ref="tunnel")["proposals"]] == [ids[1]]
    server.call("feedback/settle", ref="tunnel")
    server.call("knowledge/move", ref="tunnel", to="ops/vpn")
    assert doubts(server) == {"main//deploy": ["Wrong."]}
    server.call("knowledge/move", ref="ops/vpn", to="tunnel")
    for id in ids:
        server.call("proposal/accept", id=id)
    assert "7412" in (home.bundle / "tunnel.md").read_text()
    assert (home.bundle / "deploy.md").read_text() == "Deploy early through [[tunnel#Keys]].\n"


def test_other_bundles_follow_and_a_read_only_one_is_named(home, server):
    files = [write(home.root / name / "a.md", "See main//ops/vpn.\n") for name in ("own", "frozen")]
    home.configure('[bundles.own]\npath = "~/own"\n[bundles.frozen]\npath = "~/frozen"\nwritable = false')
    assert "frozen//a is read-only" in home.run("move", "ops/vpn", "tunnel").stderr
    assert [each.read_text() for each in files] == ["See main//tunnel.\n", "See main//ops/vpn.\n"]


@pytest.mark.parametrize(
    ("to", "kind"),
    [("Deploy", "conflict"), ("../x", "invalid_ref"), (".hidden/x", "invalid_ref"), ("a|b", "invalid_ref")],
)
def test_a_bad_name_and_a_dry_run_change_nothing(home, server, to, kind):
    original = snapshot(home.bundle)
    assert server.refusal("knowledge/move", ref="ops/vpn", to=to).data["kind"] == kind
    assert server.call("knowledge/move", ref="ops/vpn", to="tunnel", dryRun=True)["relinked"] == ["main//deploy"]
    assert snapshot(home.bundle) == original


def test_a_rename_from_a_link_edits_the_unsaved_buffer_and_moves_the_file(home, server):
    server.call("feedback/record", ref="ops/vpn", signal="negative", reason="Wrong.")
    editor = Editor(server, home.bundle / "deploy.md")
    editor.replace("Deploy", "😀 Ship")
    assert editor.ask("prepareRename", "[[v")["placeholder"] == "ops/vpn"
    edit, renaming = editor.ask("rename", "[[v", newName="tunnel")["documentChanges"]
    editor.edit(*edit["edits"])
    assert editor.text == "😀 Ship through [[tunnel#Keys]].\n"
    assert renaming["newUri"] == (home.bundle / "ops/tunnel.md").as_uri()
    assert server.call("workspace/willRenameFiles", files=[renaming]) is None
    assert list(doubts(server)) == ["main//ops/vpn"]
    (home.bundle / "ops/vpn.md").rename(home.bundle / "ops/tunnel.md")
    eventually(lambda: doubts(server) == {"main//ops/tunnel": ["Wrong."]})


def test_renaming_a_folder_gives_the_edits_for_all_its_notes(home, server):
    home.write("ops/dns.md", "See [v](vpn.md).\n")
    editor = Editor(server, home.write("a.md", "[d](ops/dns.md)\n"))
    files = [{"oldUri": (home.bundle / "ops").as_uri(), "newUri": (home.bundle / "net").as_uri()}]
    changes = server.call("workspace/willRenameFiles", files=files)["changes"]
    assert changes == {editor.uri: [{"range": editor.span("ops/dns.md"), "newText": "net/dns.md"}]}


def test_a_draft_s_links_follow(home):
    home.write("ops/vpn.md", VPN)
    with Core(home) as core:
        id = core.call("proposal/create", kind="create", ref="new", content="No link.\n")["id"]
        core.call("proposal/draft", id=id, content="See [v](ops/vpn.md).\n")
        core.call("knowledge/move", ref="ops/vpn", to="tunnel")
        core.call("proposal/accept", id=id, draft=True)
    assert (home.bundle / "new.md").read_text() == "See [v](tunnel.md).\n"


@pytest.mark.parametrize("folder", ["ops", "empty"])
def test_a_proposed_note_follows_its_folder(home, server, folder):
    home.write(f"{folder}/map.png", b"")
    content = "![map](map.png) [d](../deploy.md)\n"
    id = server.call("proposal/create", kind="create", ref=f"{folder}/sub", content=content)["id"]
    new = home.bundle / "deep/net"
    server.call(
        "workspace/willRenameFiles", files=[{"oldUri": (home.bundle / folder).as_uri(), "newUri": new.as_uri()}]
    )
    new.parent.mkdir()
    (home.bundle / folder).rename(new)
    eventually(lambda: server.call("proposal/show", id=id)["ref"] == "main//deep/net/sub")
    server.call("proposal/accept", id=id)
    assert (new / "sub.md").read_text() == "![map](map.png) [d](../../deploy.md)\n"
    assert not (home.bundle / folder).exists()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("next_call", ["a command", "a method", "a server"])
def test_a_move_that_is_killed_while_it_relinks_is_taken_back_by_whatever_comes_next(home, next_call):
    home.configure('[bundles.own]\npath = "~/own"')
    home.write("vpn.md", VPN)
    for folder in ("main", "own"):
        for name in "ab":
            write(home.root / folder / f"{name}.md", f"For {name}, see main//vpn.\n")

    def notes():
        return snapshot(home.bundle), snapshot(home.root / "own")

    def move_until_killed():
        replace = sidecar.files.replace

        def replace_and_die(path, *arguments, **options):
            replace(path, *arguments, **options)
            if path.parent.name == "own":
                os.kill(os.getpid(), signal.SIGKILL)

        sidecar.files.replace = replace_and_die
        Core(home).call("knowledge/move", ref="vpn", to="tunnel")

    original = notes()
    assert in_child(move_until_killed) < 0 and notes() != original
    if next_call == "a command":
        home.run("status")
    elif next_call == "a method":
        with Core(home) as core:
            assert "main//tunnel" not in refs(core.call("knowledge/list")["notes"])
    else:
        home.spawn().initialize()
        eventually(lambda: not list(home.root.glob("data/sidecar/locks/*.writing")))
    assert notes() == original
