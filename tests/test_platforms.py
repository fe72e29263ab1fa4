import subprocess
import sys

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


def test_every_module_imports_without_what_windows_lacks(home):
    done = subprocess.run(
        [sys.executable, "-c", IMPORT_ALL], env=home.env, cwd=home.cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 100
