from tests.benchmarks.soak import Soak


def test_nothing_is_lost_while_servers_race_and_are_killed(home):
    soak = Soak(home, seed=1)
    assert soak.run(seconds=25) == []
    assert all(soak.counts[what] for what in ("remember", "accept", "kills", "outside edits"))
