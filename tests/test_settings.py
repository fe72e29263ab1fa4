"""Sources of settings, and the authority of a cloned workspace."""

import shutil

import pytest

from tests.home import eventually, refs, write

PROMPT = "which port does the pelican gateway listen on"
PROJECT = '[bundles.project]\npath = "kb"\n'


@pytest.fixture
def clone(home):
    home.git("init")
    write(home.cwd / "kb/port.md", "The pelican gateway listens on port 7411.")
    return write(home.cwd / "sidecar.toml", PROJECT)


def delivered(home, **how):
    return refs(home.json("inject", PROMPT, **how)["delivered"])


def test_a_clone_is_searchable_and_nothing_more_until_trusted(home, clone):
    assert refs(home.json("search", "pelican")["hits"]) == ["project//port"]
    result = home.json("inject", PROMPT)
    assert (result["text"], result["withheld"][0]["reason"]) == ("", "untrusted")
    assert "sidecar trust" in result["warnings"][0]
    assert home.json("remember", "x", "--bundle", "project", status=1)["error"]["kind"] == "read_only"
    home.run("trust", status=1)
    home.run("init", "--no-model", status=1)
    assert delivered(home) == []
    home.run("trust", "--yes")
    assert delivered(home, cwd=home.cwd / "kb") == ["project//port"]


def test_trust_is_bound_to_what_the_file_grants_and_can_be_revoked(home, clone):
    home.run("trust", "--yes")
    clone.write_text(PROJECT + "# changed\n")
    assert delivered(home) == ["project//port"]
    (home.cwd / "kb").rename(home.cwd / "moved")
    clone.write_text(PROJECT.replace("kb", "moved"))
    assert delivered(home) == []
    home.run("trust", input="y\n")
    assert delivered(home) == ["project//port"]
    home.run("trust", "--revoke")
    assert delivered(home) == []


def test_trust_reaches_a_worktree_but_not_a_copy_that_claims_to_be_one(home, clone):
    home.git("add", ".")
    home.git("commit", "-m", "first")
    home.git("worktree", "add", home.root / "tree")
    shutil.copytree(home.root / "tree", home.root / "copy")
    home.run("trust", "--yes")
    assert delivered(home, cwd=home.root / "tree") == ["project//port"]
    assert delivered(home, cwd=home.root / "copy") == []


def test_a_running_server_follows_trust(home, clone):
    server = home.serve()
    home.run("trust", "--yes")
    eventually(lambda: server.call("context/inject", prompt=PROMPT)["delivered"])
    clone.write_text(PROJECT + 'delivery = "explicit"\n')
    eventually(lambda: not server.call("context/inject", prompt=PROMPT)["delivered"])


def test_a_workspace_cannot_take_what_only_the_user_may_set(home, clone):
    (home.cwd / "link").symlink_to(home.root)
    clone.write_text(
        f'defaultBundle = "project"\n{PROJECT}[bundles.main]\npath = "kb"\n[bundles.out]\npath = "link/elsewhere"\n'
        '[hooks]\nallowlist = []\n[semantic]\nmodel = "kb"\n'
    )

    def ignored():
        return sorted(each.split("`")[1] for each in home.json("status")["warnings"] if "is ignored" in each)

    assert ignored() == ["bundles.main", "bundles.out", "defaultBundle", "hooks", "semantic"]
    home.run("trust", "--yes")
    assert ignored() == ["bundles.main", "hooks", "semantic"]
    assert delivered(home) == ["project//port"]


def test_the_search_for_a_workspace_stops_at_the_git_root(home):
    write(home.root / "sidecar.toml", PROJECT)
    assert "workspace" in home.json("status")
    home.git("init")
    assert "workspace" not in home.json("status")


def test_an_unknown_key_is_a_warning_that_suggests_the_nearest(home):
    status = home.serve({"semantic": [], "bundles": {"main": {"writeable": False}}}).call("sidecar/status")
    assert "unknown key `bundles.main.writeable`. Did you mean `writable`?" in status["warnings"][0]


@pytest.mark.parametrize(
    ("extra", "cause"), [("[hooks", "line 2"), ("semantic = 3", "`semantic`"), ('semantic.model = "\\u0000"', "path")]
)
def test_broken_settings_are_named_and_deliver_nothing(home, clone, extra, cause):
    home.run("trust", "--yes")
    home.configure(extra)
    result = home.json("inject", PROMPT)
    assert result["text"] == ""
    assert str(home.settings) in result["warnings"][0]
    assert cause in home.run("search", "pelican", status=1).stderr


def test_a_broken_workspace_file_does_not_silence_the_user_s_bundles(home, clone):
    home.write("port.md", "The pelican gateway listens on port 7411.")
    clone.write_text("[bundles")
    assert delivered(home) == ["main//port"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_as_windows_saves_them_are_read_and_edited_in_kind(home, encoding):
    before = ("# café\n" + home.settings.read_text()).replace("\n", "\r\n").encode(encoding)
    home.settings.write_bytes(before)
    home.run("secret", "allow", "0123456789ab")
    assert home.settings.read_bytes().startswith(before)
    assert home.json("status")["bundles"][0]["name"] == "main"


@pytest.mark.parametrize(("value", "name"), [('\u00a0"main"', "NO-BREAK SPACE"), ("“main”", "QUOTATION MARK")])
def test_a_character_that_only_looks_right_is_named(home, value, name):
    home.configure(f"defaultBundle = {value}")
    assert name in home.run("search", "a", status=1).stderr
