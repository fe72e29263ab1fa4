"""Bundles from git, and proposals exported as a branch."""

import shutil
import socket

import pytest

from sidecar import pruning
from sidecar.caller import Caller, working_for
from sidecar.config import bundle_settings, edit, load, repository
from sidecar.errors import Refusal
from sidecar.notes import checkouts
from tests.home import snapshot, write
from tests.test_learn import RULE, TASK, claude

OLD, NEW = "The pelican gateway listens on port 7001.\n", "The pelican gateway listens on port 7002.\n"
PROMPT = "which port does the pelican gateway listen on"


@pytest.fixture
def upstream(home):
    folder = home.root / "upstream"
    home.git("init", folder)
    commit(home, folder, "kb/gateway.md", OLD)
    write(home.root / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    home.git("init")
    home.run("bundle", "add", folder.as_uri(), "--name", "org", "--folder", "kb", "--yes")
    return folder


def commit(home, folder, path, content):
    write(folder / path, content)
    home.git("add", ".", cwd=folder)
    home.git("commit", "-m", "change", cwd=folder)


def injected(home):
    return home.run("inject", PROMPT).stdout


def test_upstream_reaches_a_prompt_only_after_an_update_that_shows_it(home, upstream):
    commit(home, upstream, "kb/gateway.md", NEW)
    assert "7001" in injected(home)
    shown = home.run("bundle", "update", "--yes").stdout
    assert f"-{OLD}" in shown and f"+{NEW}" in shown
    assert "7002" in injected(home)
    assert home.git("rev-parse", "HEAD", cwd=upstream) in (home.cwd / "sidecar.toml").read_text()


def test_a_teammate_gets_each_commit_only_by_trusting_it(home, teammate, upstream):
    shutil.copy(home.cwd / "sidecar.toml", teammate.cwd)
    assert injected(teammate) == ""
    assert not (teammate.root / "data/sidecar/checkouts").exists()
    teammate.run("trust", "--yes")
    commit(home, upstream, "kb/gateway.md", NEW)
    home.run("bundle", "update", "--yes")
    shutil.copy(home.cwd / "sidecar.toml", teammate.cwd)
    before = teammate.run("inject", PROMPT)
    assert "7001" in before.stdout and "sidecar trust" in before.stderr
    teammate.run("trust", "--yes")
    assert "7002" in injected(teammate)


def test_a_failed_fetch_leaves_the_last_checkout_serving(home, upstream):
    shutil.rmtree(upstream)
    assert "cannot be fetched" in home.run("bundle", "update", "--yes", status=1).stderr
    assert "7001" in injected(home)


@pytest.mark.parametrize(
    "url", ["ext::touch ran", "--upload-pack=touch ran://x", "ssh://-oProxyCommand=touch ran/x", "fd::1", "a@-b:c"]
)
def test_a_url_passes_git_no_option_and_runs_no_helper(home, url):
    assert "needs a URL" in home.run("bundle", "add", "--yes", "--", url, status=1).stderr
    write(home.cwd / "sidecar.toml", f'[bundles.org]\ngit = "{url}"\nrev = "{"a" * 40}"\n')
    home.run("trust", "--yes")
    assert "needs a URL" in home.run("status").stderr
    assert not list(home.root.rglob("ran"))


def test_no_hook_filter_link_or_submodule_of_a_repository_is_followed(home, upstream):
    ran = home.root / "ran"
    for hook in ("post-checkout", "reference-transaction"):
        write(home.root / "hooks" / hook, f"#!/bin/sh\ntouch {ran}\n").chmod(0o755)
    (upstream / "kb/link.md").symlink_to(write(home.root / "private.md", "Private.\n"))
    home.git("-c", "protocol.file.allow=always", "submodule", "add", upstream, "kb/sub", cwd=upstream)
    commit(home, upstream, ".gitattributes", "* filter=mark\n")
    write(home.root / ".gitconfig", f'[core]\nhooksPath = {home.root}/hooks\n[filter "mark"]\nsmudge = touch {ran}\n')
    home.run("bundle", "update", "--yes")
    assert [each["ref"] for each in home.json("list")["notes"]] == ["org//gateway"]
    assert not ran.exists()


def test_proposals_go_upstream_as_a_branch_and_are_closed_once_merged(home, upstream):
    id = home.json("proposal", "create", "update", "org//gateway", "--content", NEW, "--reason", "It moved")["id"]
    home.run("proposal", "create", "create", "org//other", "--content", "More.\n")
    assert "proposal export" in home.run("proposal", "accept", id, status=1).stderr
    home.git(*home.json("proposal", "export", "--branch", "notes")["push"][1:])
    assert home.git("log", "--format=%s", "..notes", cwd=upstream) == "Add other\nUpdate gateway"
    assert "It moved" in home.git("show", "-s", "notes~", cwd=upstream)
    home.git("merge", "notes", cwd=upstream)
    assert "2 proposals had been merged" in home.run("bundle", "update", "--yes").stdout
    assert home.json("proposal", "list")["proposals"] == []


def test_an_export_leaves_the_working_tree_and_quotes_only_on_request(home, upstream):
    commit(home, home.cwd, "kb/a.md", OLD)
    home.run("bundle", "add", "kb")
    home.run("learn", write(home.root / "s.jsonl", claude(TASK, RULE)), "--bundle", "kb")
    home.run("proposal", "create", "retire", "kb//a", "--reason", "Gone")
    before = snapshot(home.cwd / "kb"), home.git("status", "--porcelain", "--branch")
    home.run("proposal", "export", "--branch", "plain")
    home.run("proposal", "export", "--branch", "quoted", "--quotes")
    assert [f"> {RULE[:20]}" in home.git("log", each) for each in ("plain", "quoted")] == [False, True]
    assert "kb/a.md" not in home.git("ls-tree", "-r", "plain")
    assert (snapshot(home.cwd / "kb"), home.git("status", "--porcelain", "--branch")) == before
    assert "exists" in home.run("proposal", "export", "--branch", "plain", status=1).stderr


def test_a_write_to_a_missing_sibling_folder_points_to_bundle_add(home):
    write(home.cwd / "sidecar.toml", '[bundles.org]\npath = "../sibling"\n')
    home.run("trust", "--yes")
    assert "bundle add" in home.run("remember", OLD, "--bundle", "org").stderr


def config_of(home):
    return load.load(home.cwd, home.env)


def checked_out(home):
    return {folder.name for folder in home.root.glob("data/sidecar/checkouts/*/*") if len(folder.name) == 40}


def test_a_shallow_repository_is_added_and_updated(home, upstream):
    commit(home, upstream, "kb/more.md", "More.\n")
    shallow = home.root / "shallow"
    home.git("clone", "--depth=1", upstream.as_uri(), shallow)
    home.run("bundle", "add", shallow.as_uri(), "--yes")
    commit(home, shallow, "kb/gateway.md", NEW)
    home.run("bundle", "update", "shallow", "--yes")
    assert "7002" in home.run("show", "shallow//kb/gateway").stdout


def test_an_edit_that_would_spoil_the_workspace_s_file_is_taken_back(home, upstream):
    original = (home.cwd / "sidecar.toml").read_bytes()
    with pytest.raises(Refusal, match="needs a `rev`"), bundle_settings.editing_workspace(config_of(home)) as file:
        edit.remove_key(file, ["bundles", "org", "rev"])
    assert file.read_bytes() == original


def test_a_new_machine_moves_on_from_a_commit_that_was_force_pushed_away(home, teammate, upstream):
    write(upstream / "kb/gateway.md", NEW)
    home.git("commit", "--all", "--amend", "-m", "rewritten", cwd=upstream)
    home.git("reflog", "expire", "--expire=now", "--all", cwd=upstream)
    home.git("gc", "--prune=now", cwd=upstream)
    shutil.copy(home.cwd / "sidecar.toml", teammate.cwd)
    assert "sidecar bundle update" in teammate.run("trust", "--yes").stderr
    assert f"+{NEW}" in teammate.run("bundle", "update", "--yes").stdout
    assert "7002" in injected(teammate)


def test_checkouts_are_counted_and_only_those_that_nothing_pins_are_pruned(home, upstream):
    def update(port):
        commit(home, upstream, "kb/gateway.md", f"Port {port}.\n")
        home.run("bundle", "update", "--yes")
        return home.git("rev-parse", "HEAD", cwd=upstream)

    on_a_branch = home.git("rev-parse", "HEAD", cwd=upstream)
    commit(home, home.cwd, "README", "Ours.\n")
    in_another_workspace = update(1)
    other = write(home.root / "other/sidecar.toml", (home.cwd / "sidecar.toml").read_bytes()).parent
    home.run("trust", "--yes", cwd=other)
    pruned = update(2)
    newest = update(3)
    assert checked_out(home) == {on_a_branch, in_another_workspace, newest}
    assert pruning.disk_use(config_of(home).places)["checkouts"] > 0
    shutil.rmtree(upstream)
    assert (
        checkouts.check_out(config_of(home), upstream.as_uri(), pruned) / "kb/gateway.md"
    ).read_text() == "Port 2.\n"


@pytest.fixture
def remote(home):
    """A repository that no bundle uses yet."""
    home.git("init", home.root / "remote")
    commit(home, home.root / "remote", "gateway.md", OLD)
    return home.root / "remote"


@pytest.mark.parametrize("left", ["HEAD", "config.lock", "shallow.lock", "refs/upstream.lock", "a commit alone"])
def test_a_fetch_recovers_from_what_a_killed_one_left(home, remote, left):
    config = config_of(home)
    bare = checkouts.repository_of(config, remote.as_uri()).folder
    head = home.git("rev-parse", "HEAD", cwd=remote)
    if left == "a commit alone":
        home.git("init", "--bare", bare)
        path = f"objects/{head[:2]}/{head[2:]}"
        write(bare / path, (remote / ".git" / path).read_bytes())
    else:
        write(bare / left, "ref: refs/heads/main\n")
    assert (checkouts.check_out(config, remote.as_uri(), head) / "gateway.md").read_text() == OLD
    assert checkouts.newest(config, remote.as_uri()) == head


def test_a_branch_may_give_way_to_a_folder_of_branches(home, remote):
    for branch in ("feature", "feature/x"):
        home.git("checkout", "-b", branch, cwd=remote)
        commit(home, remote, "gateway.md", branch)
        head = home.git("rev-parse", "HEAD", cwd=remote)
        assert (checkouts.check_out(config_of(home), remote.as_uri(), head) / "gateway.md").read_text() == branch
        home.git("checkout", "--detach", cwd=remote)
        home.git("branch", "-D", branch, cwd=remote)


def test_a_remote_that_hangs_is_named_and_given_up(home, monkeypatch):
    monkeypatch.setattr(repository, "_PATIENCE", 1)
    monkeypatch.setattr(repository, "_SILENT_SECONDS", 0)
    told = []
    caller = Caller()
    caller.waiting = told.append
    with socket.create_server(("127.0.0.1", 0)) as silent, working_for(caller):
        url = f"git://127.0.0.1:{silent.getsockname()[1]}/notes"
        with pytest.raises(Refusal, match="no answer for 1 s"):
            checkouts.newest(config_of(home), url)
    assert told == [f"Fetching {url}."]
