"""What was stored with a release still opens, and a client written against it is still answered."""

import json
import shutil
from pathlib import Path

import pytest

from sidecar import __version__
from tests.releases.record import CUE, exchange, restore

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("releases/*/conversation.jsonl"))
REPOSITORIES = sorted(Path(__file__).parent.glob("releases/*/repository"))
# These must be there with the same type. Their values come from the clock, from chance or from tuning, or are prose.
UNSTABLE = {
    "at",
    "decidedAt",
    "reopenedAt",
    "totalMs",
    "score",
    "evidence",
    "proposalId",
    "message",
    "hint",
    "warnings",
}


def assert_covers(actual, recorded, where):
    """Later versions may add fields."""
    assert type(actual) is type(recorded), where
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in actual, f"{where}.{key}"
            assert_covers(
                actual[key], type(value)() if key in UNSTABLE and isinstance(value, dict) else value, f"{where}.{key}"
            )
    elif where.rpartition(".")[2] in UNSTABLE:
        return
    elif isinstance(recorded, list):
        if where == "hook/list.result.hooks":  # later versions may add hooks
            actual = [each for each in actual if each["name"] in {old["name"] for old in recorded}]
        assert len(actual) == len(recorded), where
        for each, old in zip(actual, recorded, strict=True):
            assert_covers(each, old, f"{where}[]")
    else:
        assert actual == recorded, where


def test_this_version_has_its_fixtures():
    assert __version__ in [release.name for release in RELEASES]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_release_s_data_opens_and_its_conversation_is_answered(home, release):
    restore(home, release)
    server = home.serve()
    for line in map(json.loads, (release / "conversation.jsonl").read_text().splitlines()):
        method, params = line.pop("method"), line.pop("params")
        assert_covers(exchange(home, server, method, params), line, method)


@pytest.mark.parametrize("repository", REPOSITORIES, ids=lambda repository: repository.parent.name)
def test_what_a_release_committed_for_a_team_works_in_a_new_clone(home, repository):
    home.settings.unlink()
    shutil.copytree(repository, home.cwd, dirs_exist_ok=True)
    home.git("init")
    home.run("trust", "--yes")
    assert home.json("explain", "--command", "npm install zod")["delivered"][0]["guard"] == "deny"
    assert not home.json("test")["failed"]
    assert home.json("explain", CUE)["delivered"][0]["ref"] == "docs//rollback"
    [doubt] = home.json("doubts")["notes"]
    assert (doubt["ref"], doubt["complaints"]) == ("project//memories/port", ["It is 7412."])
    assert "delivered to an agent once" in home.run("report", "counts.json").stdout
