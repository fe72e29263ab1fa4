"""`sidecar engine add`, its offers, and engines that are commands."""

import os
import signal
import subprocess
import sys

import pytest

from sidecar.agents.permissions import GUARDED
from tests.home import eventually, write
from tests.systems import skip_on_windows
from tests.test_consent import at_a_terminal
from tests.wire import SIDECAR

ANSWERS = """print('{"word": "ready", "genre": "rule", "cues": ["how do I reach staging"]}')"""
LOGGED_OUT = "print('Not logged in'); raise SystemExit(3)"


@pytest.fixture(autouse=True)
def own_path(home):
    home.env["PATH"] = os.pathsep.join([str(home.root / "bin"), home.env["PATH"]])
    home.write("vpn.md", "Staging deploys need the VPN.")


def install(home, script):
    write(home.root / "bin/claude", f"#!{sys.executable}\n{script}\n").chmod(0o755)


def test_an_agent_that_answers_is_saved_beside_the_user_s_comments_and_writes_cues(home):
    home.configure("# mine")
    install(home, ANSWERS)
    home.run("engine", "add", "claude-code", status=1)
    home.run("engine", "add", "claude-code", "--yes")
    assert "# mine" in home.settings.read_text()
    done = home.run("cues")
    assert "1 proposal queued" in done.stdout
    assert "Sending the start of 1 note to the program claude: about" in done.stderr
    assert "engine add" in GUARDED


@pytest.mark.parametrize(("script", "cause"), [(None, "no program claude"), (LOGGED_OUT, "Not logged in")])
def test_an_agent_that_is_missing_or_logged_out_is_not_saved(home, script, cause):
    if script:
        install(home, script)
    before = home.settings.read_text()
    assert cause in home.run("engine", "add", "claude-code", "--yes", status=1).stderr
    assert home.settings.read_text() == before


@pytest.mark.parametrize("command", [["init", "--no-model"], ["learn"], ["cues"]], ids=" ".join)
def test_an_agent_is_offered_at_a_terminal_and_never_under_yes(home, command):
    install(home, ANSWERS)
    home.run(*command, input="y\n")
    at_a_terminal(home, "y\n" * 5, *command, "--yes")
    assert "engines" not in home.settings.read_text()
    _, screen = at_a_terminal(home, "y\n" * 5, *command)
    assert "Use Claude Code as your engine?" in screen
    assert "[engines.claude-code]" in home.settings.read_text()


def test_a_run_that_requires_an_engine_fails_if_its_command_is_logged_out(home):
    home.configure('[engines.agent]\ncommand = ["claude"]')
    install(home, LOGGED_OUT)
    assert "Not logged in" in home.run("improve", "--require-engines", "--dry-run", status=1).stderr
    install(home, ANSWERS)
    home.run("improve", "--require-engines")


def test_only_the_end_of_a_flood_on_standard_error_is_kept(home):
    install(home, "import os, stat, sys; assert stat.S_ISFIFO(os.fstat(2).st_mode); sys.exit('x ' * 9**7 + 'the end')")
    assert "x the end" in home.run("engine", "add", "claude-code", "--yes", status=1).stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_during_a_call_ends_the_command_too(home, name):
    skip_on_windows("signals that a process can catch")
    number = getattr(signal, name)
    home.configure('[engines.agent]\ncommand = ["claude"]')
    pid_file = write(home.root / "pid", "")
    install(home, f"import os, pathlib, time; pathlib.Path('{pid_file}').write_text(str(os.getpid())); time.sleep(60)")
    default_signals = "import os, signal, sys; signal.signal(1, signal.SIG_DFL); os.execvp(sys.argv[1], sys.argv[1:])"
    run = subprocess.Popen([sys.executable, "-c", default_signals, *SIDECAR, "cues"], cwd=home.cwd, env=home.env)
    pid = int(eventually(pid_file.read_text))
    run.send_signal(number)
    assert run.wait(20) == 128 + number
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
