"""Draw what `speed --json FILE` wrote: `python -m tests.benchmarks.plot FILE OUT.png`. It needs matplotlib."""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

COLOURS = {"sidecar": "#1f6feb", "qmd": "#8c959f", "gptme": "#d0d7de"}


def main():
    results = json.loads(Path(sys.argv[1]).read_text())
    jobs = [job for job in results["sidecar"] if any(job in results[name] for name in results if name != "sidecar")]
    figure, panels = pyplot.subplots(len(jobs), figsize=(7, 1.05 * len(jobs)), layout="constrained")
    for job, panel in zip(jobs, panels, strict=True):
        times = {name: figures[job] for name, figures in results.items() if job in figures}
        bars = panel.barh(list(times), list(times.values()), color=[COLOURS[name] for name in times])
        panel.bar_label(bars, [f"{each:,.{int(each < 100)}f} ms" for each in times.values()], padding=4)
        panel.set_title(job.removesuffix(" (ms)"), loc="left", fontsize=10, fontweight="bold")
        panel.set(xticks=[], xlim=(0, 1.2 * max(times.values())), frame_on=False)
        panel.tick_params(left=False)
        panel.invert_yaxis()
    figure.savefig(sys.argv[2], dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
