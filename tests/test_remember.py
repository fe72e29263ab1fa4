import pytest

from tests.home import refs, snapshot
from tests.test_agent_hook import NOTE
from tests.test_secrets import TOKEN


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Staging deploys need the VPN!", "staging-deploys-need-the-vpn"),
        ("# Don't ../../escape\n\nBody", "dont-escape"),
        ("部署之前必须先运行迁移", "部署之前必须先运行迁移"),
        ("तैनाती से पहले", "तैनाती-से-पहले"),
        ("🚀🚀", "note"),
        ("NUL", "nul-note"),
        ("я" * 500, "я" * 40 + "-8a83ab"),
    ],
)
def test_a_memory_is_named_from_its_text_in_any_script(home, text, name):
    assert home.json("remember", text)["ref"] == f"main//memories/{name}"
    written = {
        path: data.decode().partition("origin: remember\n---\n")[2] for path, data in snapshot(home.bundle).items()
    }
    assert written == {f"memories/{name}.md": f"{text}\n"}


def test_a_memory_is_searchable_at_once_by_its_text_and_tags(home):
    server = home.serve()
    ref = server.call("knowledge/remember", text="The wombat digs.", tags=["a: b\nstatus: archived", "burrows"])["ref"]
    for query in ("wombat", "burrows"):
        assert [(hit["ref"], hit.get("mark")) for hit in server.call("knowledge/search", query=query)["hits"]] == [
            (ref, None)
        ]


def test_a_taken_name_is_never_overwritten(home):
    home.write("memories/Wombat.md", "mine")
    server = home.serve()
    assert server.call("knowledge/remember", text="wombat")["ref"] == "main//memories/wombat-2"
    assert server.refusal("knowledge/remember", text="other", name="wombat").data["kind"] == "conflict"
    assert (home.bundle / "memories/Wombat.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("params", "kind"),
    [
        ({"text": "The  wombat digs.\r\n", "name": "new", "tags": ["x"]}, "duplicate"),
        ({"text": f"use {TOKEN}"}, "secret"),
        ({"text": "new", "tags": [TOKEN]}, "secret"),
        ({"text": "new", "name": TOKEN}, "secret"),
        ({"text": "new", "name": "../../out"}, "invalid_ref"),
        ({"text": "new", "name": ".hidden/a"}, "invalid_ref"),
        ({"text": "x" * (5 << 20)}, "too_large"),
        ({"text": "<!-- sidecar-context -->\nfed back"}, "refused"),
        ({"text": "new", "bundle": "nowhere"}, "not_found"),
        ({"text": "new", "bundle": "docs"}, "read_only"),
    ],
)
def test_a_refused_memory_writes_nothing(home, params, kind):
    home.write("knowledge/a.md", "---\ntags: [y]\n---\nThe wombat digs.")
    before = snapshot(home.bundle)
    server = home.serve({"bundles": {"docs": {"path": ".", "writable": False}}})
    refusal = server.refusal("knowledge/remember", **params)
    assert (refusal.code, refusal.data["kind"]) == (-32803, kind)
    assert TOKEN not in refusal.message
    assert (snapshot(home.bundle), snapshot(home.cwd)) == (before, {})


def test_no_write_follows_a_link_out_of_the_bundle(home):
    (home.bundle / "memories").symlink_to(home.cwd)
    assert home.serve().refusal("knowledge/remember", text="wombat").data["kind"] == "invalid_ref"
    assert snapshot(home.cwd) == {}


def test_the_write_target_is_the_call_then_the_setting_then_the_variable_then_the_default(home):
    def target(*arguments):
        return home.json("remember", f"note {len(snapshot(home.root))}", *arguments)["ref"].split("//")[0]

    assert target() == "main"
    home.env["SIDECAR_BUNDLE_DIR"] = str(home.root / "variable")
    assert target() == "variable"
    home.configure('defaultWriteTarget = "set"\n[bundles.set]\npath = "~/set"')
    assert target() == "set"
    assert target("--bundle", "main") == "main"
    assert len(refs(home.json("list")["notes"])) == 4


def test_a_list_given_as_one_tag_is_several(home):
    home.run("remember", NOTE, "--name", "a", "--tag", '["db","ops"]')
    assert "tags: [db, ops]" in (home.bundle / "memories/a.md").read_text()
