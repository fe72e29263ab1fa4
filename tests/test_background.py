import threading
import time

import pytest

from sidecar.background import BackgroundJob, BackgroundJobs, stamps
from tests.home import eventually


@pytest.fixture
def until():
    event = threading.Event()
    yield event
    event.set()


def test_a_chore_is_woken_just_after_a_change_and_once_a_minute(until):
    sign, woken = "old", []
    job = BackgroundJob("test", lambda: None, lambda: sign, until)
    job.wake = lambda: woken.append(now)
    for now in range(100):
        sign = "old" if now < 10 else "new"
        job.poll(now)
    assert woken == [0, 1, 10, 11, 72]


def test_a_chore_follows_a_file_that_comes_and_goes(tmp_path, until):
    file, seen = tmp_path / "sign", []
    job = BackgroundJobs().add("test", lambda: seen.append(file.exists()), lambda: stamps([file]), until)
    eventually(lambda: seen)
    file.touch()
    eventually(lambda: seen[-1])
    file.unlink()
    eventually(lambda: not seen[-1])
    until.set()
    eventually(lambda: not job.thread.is_alive())


def test_a_chore_that_fails_is_tried_again_and_holds_up_no_other(until):
    jobs, failures, runs = BackgroundJobs(), [], []
    jobs.add("failing", lambda: failures.append(1) or 1 / 0, lambda: None, until)
    jobs.add("sound", lambda: runs.append(1), time.monotonic, until)
    eventually(lambda: len(failures) > 2 and len(runs) > 2)
