"""Photograph the report after half a year of scripted use: `python -m tests.benchmarks.report_screenshots FOLDER`.

Each count comes from a real call, under a clock that is set back. `report.png` is the picture for docs/images.
"""

import json
import random
import sys
import time
from pathlib import Path

from sidecar import clock
from tests.benchmarks.machine import scratch_home
from tests.browser import chromium
from tests.core import Core
from tests.home import write
from tests.test_learn import lines
from tests.test_report import HOSTILE

DAYS = 182
NOTES = {
    "staging": ("Staging deploys need the VPN", "why does the staging deploy hang without the vpn"),
    "migrations": ("Migrations run before the rollout", "do database migrations run before the rollout"),
    "webhooks": ("Stripe webhooks are retried for three days", "how long are stripe webhooks retried"),
    "fixtures": ("Checkout fixtures are generated", "regenerate the checkout fixtures"),
    "flags": ("Feature flags expire after a quarter", "when do feature flags expire"),
}
CORRECTION = "Never run yarn add here. Always use bun, because the lockfile is bun's."


def type_correction(home, core):
    at = clock.timestamp(time.time() + core.days_passed * clock.DAY - 60)
    write(home.root / f"logs/{at}.jsonl", lines({"type": "user", "message": {"content": CORRECTION}, "timestamp": at}))
    core.call("session/learn", paths=[str(home.root / "logs")])


def work(core, rng, day):
    for number in range(rng.randint(1, 3 + day // 30)):
        [name] = rng.choices(list(NOTES), weights=[8, 5, 3, 2, 1])
        asked = {"prompt": NOTES[name][1], "sessionId": f"{day}-{number}"}
        if rng.random() < 0.6:
            assert core.call("context/inject", **asked)["delivered"]
        else:
            core.call("context/inject", limit=0, leads=1, **asked)
            if rng.random() < 0.35:
                core.call("knowledge/show", ref=name)
    if rng.random() < 0.25:
        core.call("hook/run", event="tool.pre", tool={"name": "shell", "command": "git push --force"})


def use(home, core):
    core.service.library.load_weights()  # or the first prompts could miss their deadline
    rng = random.Random(0)
    for day in range(DAYS + 1):
        core.days_passed = day - DAYS
        work(core, rng, day)
        if day in (3, 9, 11, 24, 30, 38, 130):
            type_correction(home, core)
        if day == 40:
            core.call("proposal/accept", id=core.call("proposal/list")["proposals"][0]["id"])
        if day in (70, 170):
            core.call("feedback/record", ref="webhooks", signal="negative", reason="It is two days")
    for prompt in ("rename the staging branch", "vpn client for the office", "staging area in git"):
        core.call("feedback/record", ref="staging", signal="irrelevant", prompt=prompt)
    write(home.cwd / "cart.py", "LIMIT = 50")
    core.call("knowledge/remember", text="A cart holds at most 50 items.", name="cart", sources=["cart.py"])
    write(home.cwd / "cart.py", "LIMIT = 80")


def main():
    folder = Path(sys.argv[1])
    with scratch_home(semantic=False) as home, chromium() as browser:
        home.cwd = home.cwd.rename(home.root / "storefront")
        home.settings.unlink()
        write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "notes"\n')
        for name, (title, _) in NOTES.items():
            write(home.cwd / f"notes/{name}.md", f"# {title}\n\n{title}, as the runbook explains.\n")
        write(home.cwd / "notes/push.md", "---\ncommands: [git push --force]\nguard: deny\n---\n# Never force a push\n")
        home.run("trust", "--yes")
        home.run("report", "--out", "empty.html")
        with Core(home) as core:
            use(home, core)
        print(home.run("report", "--out", "report.html").stdout)
        write(home.cwd / "notes/staging.md", f"---\ntitle: {json.dumps(HOSTILE)}\n---\nText.\n")
        home.run("report", "--out", "markup.html")
        for name, source, width, scheme in [
            ("light", "report", 1100, "light"),
            ("dark", "report", 1100, "dark"),
            ("narrow", "report", 360, "light"),
            ("empty", "empty", 1100, "light"),
            ("markup", "markup", 700, "dark"),
        ]:
            tab = browser.new_page(viewport={"width": width, "height": 960}, color_scheme=scheme, offline=True)
            tab.goto((home.cwd / f"{source}.html").as_uri())
            tab.screenshot(path=folder / f"{name}.png", full_page=True)
            if name == "light":
                tab.screenshot(path=folder / "report.png")
                for key in ("Tab", "Tab", "Tab", "Tab", "Enter", "Tab", "End"):
                    tab.keyboard.press(key)
                tab.wait_for_timeout(500)  # for the scrolling to end
                tab.screenshot(path=folder / "keyboard.png")


if __name__ == "__main__":
    main()
