"""Reading a branch's commits from git, and telling which are a stranger's."""

import os

import pytest

from sidecar.history.commits import Branch
from tests.home import write


def commit(home, message, file=None, cwd=None):
    write((cwd or home.cwd) / (file or f"{message.split()[0]}.txt"), message)
    home.git("add", "-A", cwd=cwd)
    home.git("commit", "-qm", message, cwd=cwd)
    return home.git("rev-parse", "HEAD", cwd=cwd)


def branch(home, folder=None):
    return Branch(folder or home.cwd, home.env)


def read_all(home, folder=None):
    here = branch(home, folder)
    return list(here.read(here.changes([]).added))


def strangers(home):
    here = branch(home)
    return {found.message.splitlines()[0] for found in here.read(list(here.strangers()))}


@pytest.fixture
def upstream(home):
    """The repository that `home.cwd` is a clone of. Its branch `pr` is a stranger's, who uses our name and address."""
    folder = home.root / "upstream"
    home.git("init", "-qb", "develop", folder)
    commit(home, "first", cwd=folder)
    commit(home, "second", cwd=folder)
    home.git("checkout", "-qb", "pr", cwd=folder)
    commit(home, "theirs", cwd=folder)
    home.git("checkout", "-q", "develop", cwd=folder)
    home.git("clone", "-q", folder, home.cwd)
    return folder


def test_a_folder_without_a_repository_or_a_commit_has_no_commits(home):
    assert read_all(home) == []
    home.git("init", "-q")
    assert read_all(home) == []
    assert branch(home).strangers() == set()


def test_a_commit_has_its_message_date_and_files_whatever_their_encoding(home):
    home.git("init", "-q")
    names = ["a b.txt", "ü/日本.md", *(['line\nbreak"'] if os.name == "posix" else [])]
    for name in names:
        write(home.cwd / name, "x")
    home.git("add", "-A")
    latin = ("-c", "i18n.commitEncoding=ISO-8859-1")
    home.git(*latin, "commit", "-qF-", "--date=1700000000 +0000", input="Café\n\nWhy.".encode("latin-1"))
    home.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", "")
    home.git("config", "i18n.logOutputEncoding", "UTF-16")
    empty, first = read_all(home)
    assert (first.message, first.at, sorted(first.files)) == ("Café\n\nWhy.", 1_700_000_000, sorted(names))
    assert (empty.message, empty.files) == ("", ())


def test_an_amend_shows_as_gone_and_added_even_once_the_former_head_is_collected(home):
    home.git("init", "-q")
    held = [commit(home, "first"), commit(home, "second")]
    home.git("commit", "-q", "--amend", "-m", "better")
    home.git("reflog", "expire", "--expire=now", "--all")
    home.git("gc", "-q", "--prune=now")
    home.git("checkout", "-q", "--detach")
    changes = branch(home).changes(held)
    assert (changes.added, changes.gone) == ((home.git("rev-parse", "HEAD"),), (held[1],))


def test_deepening_a_shallow_clone_changes_its_stamp(home, upstream):
    shallow = home.root / "shallow"
    home.git("clone", "-q", "--depth=1", upstream.as_uri(), shallow)
    before = branch(home, shallow).stamp
    assert [found.message for found in read_all(home, shallow)] == ["second"]
    home.git("fetch", "-q", "--unshallow", cwd=shallow)
    assert branch(home, shallow).stamp != before
    assert len(read_all(home, shallow)) == 2


def test_a_clone_without_trees_gives_its_messages_and_fetches_nothing(home, upstream):
    home.git("config", "uploadpack.allowFilter", "true", cwd=upstream)
    partial = home.root / "partial"
    home.git("clone", "-q", "--filter=tree:0", upstream.as_uri(), partial)
    packs = sorted(os.listdir(partial / ".git/objects/pack"))
    assert [found.message for found in read_all(home, partial)] == ["second", "first"]
    assert sorted(os.listdir(partial / ".git/objects/pack")) == packs


@pytest.mark.skipif(os.name != "posix", reason="needs a shell script")
def test_no_program_that_the_repository_names_is_run(home):
    home.git("init", "-qb", "main")
    commit(home, "first")
    signed = home.git("cat-file", "commit", "HEAD").replace(
        "\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n", 1
    )
    home.git("checkout", "-q", home.git("hash-object", "-tcommit", "-w", "--stdin", input=signed.encode()))
    program = write(home.root / "program", f"#!/bin/sh\ntouch {home.root}/ran\n")
    program.chmod(0o700)
    home.git("config", "log.showSignature", "true")
    for key in ("gpg.program", "diff.external", "core.fsmonitor", "core.pager"):
        home.git("config", key, program)
    assert len(read_all(home)) == 1
    assert strangers(home) == {"first"}
    assert not (home.root / "ran").exists()
    home.git("log", "-1")
    assert (home.root / "ran").exists()


def test_a_pull_request_is_a_stranger_s_until_the_remote_s_default_branch_has_it(home, upstream):
    home.git("checkout", "-q", "pr")
    commit(home, "ours")
    before = branch(home).stamp
    assert strangers(home) == {"theirs"}
    home.git("merge", "-q", "pr", cwd=upstream)
    home.git("fetch", "-q")
    assert strangers(home) == set()
    assert branch(home).stamp != before


@pytest.mark.parametrize(
    "steps",
    [
        ["cherry-pick origin/pr"],
        ["merge --no-edit origin/pr"],
        ["checkout pr", "rebase develop"],
        ["cherry-pick origin/pr", "commit --amend --no-edit --reset-author"],
        ["merge --squash origin/pr", "commit --no-edit"],
        ["cherry-pick --no-commit origin/pr", "commit --no-edit"],
        ["checkout origin/pr -- .", "commit -C origin/pr"],
    ],
    ids=" and ".join,
)
def test_a_stranger_s_words_stay_theirs_on_a_local_branch(home, upstream, steps):
    commit(home, "ours")
    for step in steps:
        home.git(*step.split())
    quoting = {found.hash for found in read_all(home) if "theirs" in found.message}
    assert quoting
    assert branch(home).strangers() == quoting


def test_our_commits_stay_ours_through_an_amend_a_rebase_and_a_revert(home, upstream):
    home.git("checkout", "-qb", "topic")
    commit(home, "ours")
    home.git("commit", "-q", "--amend", "-m", "reworded")
    commit(home, "more")
    commit(home, "third", cwd=upstream)
    home.git("pull", "-q", "--rebase", "origin", "develop")
    home.git("commit", "-q", "--amend", "-m", "reworded again")
    home.git("revert", "--no-edit", "HEAD")
    assert len(read_all(home)) == 6
    assert strangers(home) == set()


def test_a_commit_made_in_another_worktree_is_ours(home, upstream):
    other = home.root / "other"
    home.git("worktree", "add", "-q", "--detach", other)
    home.git("checkout", "-q", commit(home, "ours", cwd=other))
    assert strangers(home) == set()


def test_with_no_origin_the_local_default_branch_counts_and_not_a_contributor_s(home, upstream):
    home.git("remote", "rename", "origin", "contributor")
    home.git("branch", "--no-track", "main", "develop")
    home.git("update-ref", "refs/remotes/contributor/main", "contributor/pr")
    home.git("checkout", "-q", "contributor/main")
    assert strangers(home) == {"theirs"}
