"""Real headless Neovim with the plugin on its runtime path."""

import json
import os
import select
import subprocess
import time
from pathlib import Path

from tests.home import eventually

HERE = Path(__file__).parent
FIRST_REPEAT = 0.7
"""Seconds within which the plugin takes the same key to be held. Waiting longer can do no harm."""


class Neovim:
    def __init__(self, home):
        self._stderr = home.root / "nvim.stderr"
        command = [os.environ.get("NVIM_BIN", "nvim"), "--headless", "--clean", "-n"]
        # Modelines are off for root, which would make their tests pass for nothing.
        command += ["--cmd", "set modeline", "--cmd", "lua vim.opt.runtimepath:prepend(vim.env.PLUGIN)"]
        command += ["-c", "lua dofile(vim.env.PLUGIN .. '/tests/driver.lua')"]
        env = {**home.env, "PLUGIN": str(HERE.parent)}
        with self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                command, cwd=home.cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
            )

    def lua(self, code, *arguments):
        self._process.stdin.write(json.dumps([code, arguments]).encode() + b"\n")
        self._process.stdin.flush()
        assert select.select([self._process.stdout], [], [], 60)[0], self.errors()
        answer = json.loads(self._process.stdout.readline())
        assert answer["ok"], answer["value"]
        return answer.get("value")

    def command(self, line):
        self.lua("vim.cmd(...)", line)

    def edit(self, path):
        self.lua("vim.cmd('edit ' .. vim.fn.fnameescape(...))", str(path))

    def press(self, keys):
        self.lua("vim.api.nvim_input(...)", keys)

    def decide(self, key):
        """Press a key as a press of its own, and not as the repeat of the last."""
        time.sleep(FIRST_REPEAT)
        self.press(key)

    def answer(self, text):
        eventually(lambda: self.lua("return vim.fn.getcmdtype()") == "@")
        self.press(text)

    def text(self, name):
        """What is in the buffer whose name ends so, or nothing."""
        code = """
            for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
              if vim.endswith(vim.api.nvim_buf_get_name(buffer), ...) then
                return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\\n")
              end
            end
        """
        return self.lua(code, name) or ""

    def shows(self, name, part):
        eventually(lambda: part in self.text(name))
        return self.text(name)

    def says(self, part):
        return eventually(lambda: next((each for each in self.lua("return messages") if part in each), None))

    def errors(self):
        return self._stderr.read_text(errors="replace")

    def close(self):
        self._process.kill()
        self._process.communicate()
