"""What depends on the operating system. `tox -e windows` runs this file in Python for Windows too."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from sidecar import files, locks, text
from sidecar.actions.matching import Action
from sidecar.agents.install.installed import _program
from sidecar.agents.install.plan import hook_command
from sidecar.agents.known.codex import AGENT as CODEX
from sidecar.caller import Caller
from sidecar.config.settings import EngineSettings
from sidecar.engines import command
from sidecar.errors import Refusal
from sidecar.history.transcripts.conversation import _relative
from tests.home import write
from tests.systems import skip_on_windows

IS_WINDOWS = sys.platform == "win32"
NOTE = "The pelican gateway listens on port 7411 in Zürich and 東京."
PROMPT = "which port does the pelican gateway listen on"
# On a busy machine, Wine takes longer to start the core than the hook allows itself.
PATIENT_HOOK = "from sidecar.agents import hook; hook.DEADLINE = 60; hook.main()"
HOLD_LOCK = """
import os, pathlib, sys
from sidecar import locks
with locks.lock(pathlib.Path(sys.argv[1])):
    print(os.getpid(), flush=True)
    sys.stdin.read()
    os._exit(1)
"""

# Third-party modules are loaded as for this system first, since it is our own imports that are in question.
IMPORT_ALL = """
import importlib, os, pkgutil, signal, socket, sys, types, sidecar

names = [each.name for each in pkgutil.walk_packages(sidecar.__path__, "sidecar.") if "__main__" not in each.name]
for name in names:
    importlib.import_module(name)
for name in [*names, "sidecar"]:
    del sys.modules[name]
sys.platform = "win32"
sys.modules |= dict.fromkeys(["fcntl", "termios", "pty", "pwd", "grp", "resource"])
sys.modules |= {name: types.ModuleType(name) for name in ("msvcrt", "_winapi")}
del os.getuid, os.fork, os.O_NONBLOCK, os.O_NOFOLLOW, signal.SIGHUP, signal.SIGKILL, socket.AF_UNIX
print(len([importlib.import_module(name) for name in names]))
"""


@pytest.mark.skipif(IS_WINDOWS, reason="it takes away what only other systems have")
def test_every_module_imports_without_what_windows_lacks(home):
    done = subprocess.run(
        [sys.executable, "-c", IMPORT_ALL], env=home.env, cwd=home.cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 100


def test_no_test_file_needs_a_posix_module_to_be_collected():
    sources = {path.name: path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py")}
    code = {name: re.sub(r'(?s)""".*?"""', "", source) for name, source in sources.items()}
    assert len(code) > 50
    assert [name for name in code if re.search(r"(?m)^import (fcntl|pty|pwd|resource|termios)$", code[name])] == []


def test_a_lock_names_its_holder_and_is_free_once_that_dies(tmp_path):
    path = tmp_path / "lock"
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_LOCK, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        pid = int(holder.stdout.readline())
        with pytest.raises(Refusal, match=rf"held by process {pid}\b"), locks.lock(path, timeout=0.1):
            pass
    with locks.lock(path, timeout=30):
        pass
    assert int(path.read_bytes()) == os.getpid()


def test_a_file_is_replaced_though_a_reader_has_it_open_for_a_moment(tmp_path):
    path = write(tmp_path / "note.md", "Old.")
    with open(path, "rb") as reader:
        closing = threading.Timer(0.1, reader.close)
        closing.start()
        files.replace(path, b"One.\nTwo.\r\n")
        closing.join()
    assert path.read_bytes() == b"One.\nTwo.\r\n"
    assert os.listdir(tmp_path) == ["note.md"]


@pytest.mark.skipif(not IS_WINDOWS, reason="only Windows refuses to replace an open file")
def test_a_file_that_stays_open_is_left_whole(tmp_path):
    path = write(tmp_path / "note.md", "Old.")
    with open(path, "rb"), pytest.raises(PermissionError):
        files.replace(path, b"New.")
    assert path.read_bytes() == b"Old."
    assert os.listdir(tmp_path) == ["note.md"]


def test_an_engine_is_found_on_the_path_by_its_bare_name_and_never_in_the_current_folder(tmp_path, monkeypatch):
    for folder, reply in [("bin", "installed"), ("repository", "planted")]:
        write(tmp_path / folder / "agent.cmd", f"@echo {reply}\r\n")
        write(tmp_path / folder / "agent", f"#!/bin/sh\necho {reply}\n").chmod(0o755)  # npm installs both
    monkeypatch.chdir(tmp_path / "repository")
    environ = {**os.environ, "PATH": str(tmp_path / "bin")}
    for name in ("agent", str(tmp_path / "bin/agent")):
        assert command.run(EngineSettings(command=(name,)), "Hello.", environ, Caller()).strip() == "installed"


def test_a_reply_is_kept_when_the_system_refuses_to_signal_a_group_that_has_ended(monkeypatch):
    skip_on_windows("process groups")

    def refuse_as_macos_does(group, number):
        raise PermissionError

    monkeypatch.setattr(os, "killpg", refuse_as_macos_does)
    assert command.run(EngineSettings(command=("echo", "Yes.")), "Hello.", os.environ, Caller()) == "Yes.\n"


@pytest.mark.parametrize(
    ("file", "root", "expected"),
    [
        (r"C:\code\shop\web\a.ts", r"C:\code\shop", "web/a.ts"),
        ("c:/code/shop/web/a.ts", r"C:\code\shop", "web/a.ts"),
        (r"\\files\code\shop\a.ts", r"\\files\code\shop", "a.ts"),
        (r"D:\code\shop\a.ts", r"C:\code\shop", r"D:\code\shop\a.ts"),
        (r"C:\code\shopping\a.ts", r"C:\code\shop", r"C:\code\shopping\a.ts"),
        ("/code/shop/web/a.ts", "/code/shop", "web/a.ts"),
        ("/code/Shop/a.ts", "/code/shop", "/code/Shop/a.ts"),
    ],
)
def test_the_files_of_a_logged_call_start_from_the_root(file, root, expected):
    assert _relative(file, root) == expected


def test_a_file_matches_however_its_path_is_spelled(tmp_path):
    root = tmp_path.resolve()
    path = write(root / "web/gen.ts", "")
    with_small_drive_letter = str(path)[0].lower() + str(path)[1:]
    for spelling in (str(path), path.as_posix(), with_small_drive_letter, r"web\gen.ts"):
        assert Action("", [spelling], True, str(root), str(root)).match([], ["web/*.ts"]) == ("web/gen.ts", True)
    assert Action(r"cat web\gen.ts", (), True, str(root), str(root)).match([], ["web/*.ts"]) == ("web/gen.ts", False)
    assert not Action("", [r"Q:\web\gen.ts"], True, str(root), str(root)).match([], ["web/*.ts"])


@pytest.mark.parametrize(
    ("line", "matches"),
    [
        ("cd web; npm.cmd install", True),
        (r"cd C:\code\shop; npm install", True),
        (r".\tools\npm.cmd install", True),
        (r"C:\nodejs\npm.cmd install", True),
        (r"& 'C:\Program Files\nodejs\npm.cmd' install", True),
        (r'& "C:\Program Files\nodejs\npm.cmd" install', True),
        ("$env:CI = 1; npm install", True),
        ('powershell.exe -NoProfile -Command "npm install"', True),
        ("cmd /c npm install", True),
        ('Write-Host "npm install"', False),
        (r".\tools\pnpm.cmd install", False),
    ],
)
def test_a_line_of_powershell_is_matched(line, matches):
    assert bool(Action(line, (), True, "/w", "/w").match(["npm install"], [])) == matches


@pytest.mark.parametrize("program", ["C:/Ann's tools/sidecar-hook.exe", r"C:\tools\sidecar-hook.EXE"])
@pytest.mark.parametrize("is_powershell", [True, False])
def test_an_installed_command_is_read_back_as_ours(program, is_powershell):
    assert _program(hook_command(program, CODEX, is_powershell=is_powershell)) == program


def test_a_backslash_in_a_typed_command_is_part_of_a_path_on_windows_alone(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert text.command_words(r'learn C:\logs "D:\my logs\"') == ["learn", r"C:\logs", "D:\\my logs\\"]
    monkeypatch.setattr(sys, "platform", "linux")
    assert text.command_words(r"learn my\ logs#1") == ["learn", "my logs#1"]


def test_commands_print_utf_8_whatever_the_code_page(home):
    home.write("net/pelican.md", f"# Pelican\r\n\r\n{NOTE}\r\n".encode("utf-16"))
    home.env["PYTHONIOENCODING"] = "cp437"
    assert "net/pelican" in home.run("search", "Zürich pelican").stdout
    assert NOTE in home.run("show", "net/pelican").stdout


def test_the_server_edits_a_note_with_its_own_line_ends(home):
    path = home.write("net/pelican.md", f"# Pelican\r\n\r\n{NOTE}\r\n")
    server = home.serve()
    proposal = server.call("proposal/create", kind="update", ref="net/pelican", content="# Pelican\n\nIt moved.\n")
    server.call("proposal/accept", id=proposal["id"])
    assert path.read_bytes().endswith(b"# Pelican\r\n\r\nIt moved.\r\n")


def hook(home, **fields):
    event = json.dumps({"session_id": "s", "cwd": str(home.cwd), **fields}, ensure_ascii=False)
    done = subprocess.run(
        [sys.executable, "-c", PATIENT_HOOK, "claude"],
        input=f"{event}\r\n".encode("utf-8-sig"),  # as PowerShell pipes it
        capture_output=True,
        env=home.env,
        cwd=home.cwd,
        check=True,
    )
    return json.loads(done.stdout or "{}").get("hookSpecificOutput", {})


def test_the_hook_gives_a_note_and_guards_a_file(home):
    home.write("pelican.md", NOTE)
    home.write("generated.md", "---\r\npaths: [web/gen.ts]\r\nguard: deny\r\n---\r\nEdit the schema instead.\r\n")
    home.run("index")
    assert NOTE in hook(home, hook_event_name="UserPromptSubmit", prompt=PROMPT)["additionalContext"]
    for name, decision in [("gen.ts", "deny"), ("app.ts", None)]:
        edit = {"file_path": str(home.cwd / "web" / name)}
        output = hook(home, hook_event_name="PreToolUse", tool_name="Edit", tool_input=edit)
        assert output.get("permissionDecision") == decision


def test_install_knows_its_own_hook_again_and_takes_it_out(home):
    for name in ("sidecar.exe", "sidecar-hook.exe"):  # under Wine, no installer has made these
        write(home.root / "Ann's tools" / name, "")
    home.env["PATH"] += os.pathsep + str(home.root / "Ann's tools")
    settings = write(home.root / ".codex/hooks.json", '{\r\n  "hooks": {}\r\n}\r\n')
    home.run("install", "codex", "--yes")
    installed = settings.read_bytes()
    assert b"sidecar-hook" in installed
    assert installed.count(b"\n") == installed.count(b"\r\n")
    assert "already connected" in home.run("install", "codex", "--yes").stdout
    home.run("uninstall", "codex", "--yes")
    assert b"sidecar-hook" not in (files.read_if_present(settings) or b"")
