"""Time `sidecar report` and its page, with many notes, a year of use and teammates' counts."""

import argparse
import json
import random
import resource
import statistics
import time

from sidecar import clock
from sidecar.state.deliveries import Delivery
from tests.benchmarks.corpus import write_notes
from tests.benchmarks.machine import scratch_home
from tests.browser import chromium
from tests.core import Core
from tests.home import write

RUNS = 5
MOST_SECONDS = 2


def use_for_a_year(core, notes, prompts_a_day):
    """Record a note and a lead for each prompt, as the pipeline does. Gives the CPU seconds that each took."""
    rng = random.Random(0)
    bundle = core.service.bundles.named("project")

    def row():
        number = rng.randrange(notes)
        path = f"{number // 1_000}/note-{number}.md"
        unread = dict.fromkeys(("receipt", "session", "hook", "hash", "section", "terms"), "")
        at = clock.timestamp(core.service.now())
        return Delivery(at=at, bundle=bundle.key, path=path, ref=bundle.ref(path), chars=400, **unread)

    seconds = []
    for prompt in range(365 * prompts_a_day):
        core.days_passed = prompt / prompts_a_day - 365
        started = time.process_time()
        with core.service.state.deliveries.transaction(writes=True) as transaction:
            transaction.add_receipts([row()], [row()])
        seconds.append(time.process_time() - started)
    return seconds


def teammates_files(home, count):
    """This machine's own counts, under other pseudonyms."""
    counts = json.loads((home.cwd / "counts.json").read_text())
    for number in range(count):
        bundles = [bundle | {"source": f"{number}{bundle['source']}"} for bundle in counts["bundles"]]
        yield write(home.root / f"{number}.json", json.dumps(counts | {"machine": str(number), "bundles": bundles}))


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(home, *arguments):
    started, cpu = time.perf_counter(), children_cpu()
    home.run("report", *arguments)
    return time.perf_counter() - started, children_cpu() - cpu


def time_page(browser, file):
    """Until it is loaded and drawn. The CPU time is that of the page's own process."""
    tab = browser.new_page(offline=True)
    tools = tab.context.new_cdp_session(tab)
    tools.send("Performance.enable")
    started = time.perf_counter()
    tab.goto(file.as_uri())
    tab.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
    seconds = time.perf_counter() - started
    metrics = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
    tab.close()
    return seconds, metrics["ProcessTime"]


def measure(name, run, *arguments):
    seconds, cpu = map(statistics.median, zip(*(run(*arguments) for _ in range(RUNS)), strict=True))
    print(f"{name}: {seconds:.2f} s, with {cpu:.2f} s of CPU", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--prompts-a-day", type=int, default=100)
    parser.add_argument("--teammates", type=int, default=4)
    given = parser.parse_args()
    with scratch_home(semantic=False) as home:
        write_notes(home.cwd / "notes", given.notes)
        write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "notes"\n')
        home.run("trust", "--yes")
        home.run("index")
        with Core(home) as core:
            recording = use_for_a_year(core, given.notes, given.prompts_a_day)
        month = 30 * given.prompts_a_day
        for name, seconds in {
            "before any expires": recording[:month],
            "as old ones expire": recording[-month:],
        }.items():
            print(f"A prompt's receipts, {name}: {statistics.median(seconds) * 1_000:.2f} ms of CPU")
        times = [
            measure("The counts", time_command, home, "--counts", "counts.json"),
            measure("The page", time_command, home, "--out", "own.html"),
            measure(
                "The team's page", time_command, home, "--out", "team.html", *teammates_files(home, given.teammates)
            ),
        ]
        with chromium() as browser:
            times.append(measure("Loading the team's page", time_page, browser, home.cwd / "team.html"))
        print(f"The team's page has {(home.cwd / 'team.html').stat().st_size / 1e6:.1f} MB.")
    if max(times) > MOST_SECONDS:
        raise SystemExit(f"Something took more than {MOST_SECONDS} s.")


if __name__ == "__main__":
    main()
