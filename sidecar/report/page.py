"""The report as one HTML page. It has no script, and its policy lets it load nothing."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from importlib import resources
from operator import attrgetter
from pathlib import Path

import jinja2
from markupsafe import Markup

from sidecar import text
from sidecar.record import Record
from sidecar.report import findings
from sidecar.report.counts import Tally, monday_of
from sidecar.report.findings import Situation
from sidecar.report.totals import Totals

_FEWEST_WEEKS = 8
_MOST_WEEKS = 52
"""In a chart. The table has them all."""
_SIGNATURE = b'<meta name="generator" content="sidecar report">'
"""It stands near the top of `page.html`."""


class _Series(Record):
    """One count, as a column of the tables and as bars in a chart."""

    heading: str
    of: Callable[[Tally], int]


_STOPPED = _Series("Stopped", attrgetter("stopped"))
_DELIVERED = _Series("Delivered", attrgetter("delivered"))
_LEADS = _Series("Leads", attrgetter("leads"))
_OPENED = _Series("Opened", attrgetter("opened"))
_BEFORE = _Series("Typed before", attrgetter("typed_before"))
_SINCE = _Series("Typed since", attrgetter("typed_since"))
_DISPUTES = _Series("Disputes", attrgetter("disputes"))
_STALE = _Series("Stale", attrgetter("stale"))
_IRRELEVANT = _Series("Not relevant", attrgetter("irrelevant"))
_TOKENS = _Series("Tokens", attrgetter("tokens"))
_COLUMNS = (_STOPPED, _DELIVERED, _LEADS, _OPENED, _BEFORE, _SINCE, _DISPUTES, _STALE, _IRRELEVANT, _TOKENS)


class _Chart(Record):
    """One or two counts, with a bar for each week."""

    heading: str
    first: _Series
    second: _Series | None = None
    is_second_a_part: bool = False
    """Whether the second count is drawn inside the first, and not on top of it."""

    def height(self, tally: Tally) -> int:
        if self.second and not self.is_second_a_part:
            return self.first.of(tally) + self.second.of(tally)
        return self.first.of(tally)


_CHARTS = (
    _Chart(heading="Commands that guards stopped", first=_STOPPED),
    _Chart(heading="Notes delivered", first=_DELIVERED),
    _Chart(heading="Leads given and opened", first=_LEADS, second=_OPENED, is_second_a_part=True),
    _Chart(heading="Corrections, before and since their note", first=_BEFORE, second=_SINCE),
    _Chart(heading="Disputes and stale notes", first=_DISPUTES, second=_STALE),
    _Chart(heading="Tokens spent", first=_TOKENS),
)


def render(project: str, totals: Totals, situation: Situation, remarks: Sequence[str]) -> str:
    """Return the page. `remarks` say what it leaves out."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": "{:,}".format, "count": text.count, "day": _day, "visible": text.visible}
    style = _packaged("page.css")
    return environment.from_string(_packaged("page.html")).render(
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        project=project,
        totals=totals,
        situation=situation,
        remarks=remarks,
        summary=findings.summary(totals, situation),
        advice=findings.advice(totals, situation),
        charts=_CHARTS,
        charted_weeks=_charted_weeks(totals, situation.today),
        columns=_COLUMNS,
        cells=_cells,
        notes=sorted(totals.notes.items(), key=_busiest_first),
        uncounted=len(situation.notes.keys() - totals.notes.keys()),
    )


def is_report(file: Path) -> bool:
    """Whether a file holds a page that `render` made."""
    with file.open("rb") as stream:
        return _SIGNATURE in stream.read(1_000)


def _packaged(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")


def _cells(tally: Tally) -> Markup:
    """Return the cells of a table's row. They hold only numbers, and the template would be slow to make 100,000."""
    numbers = [column.of(tally) for column in _COLUMNS]
    return Markup("".join([f"<td>{number:,}</td>" if number else '<td class="none">0</td>' for number in numbers]))


def _charted_weeks(totals: Totals, today: date) -> list[tuple[date, Tally]]:
    """Return the latest weeks up to this one, with the quiet ones among them."""
    this_week = monday_of(today)
    counted = (this_week - min(totals.weeks, default=this_week)).days // 7 + 1
    shown = min(max(counted, _FEWEST_WEEKS), _MOST_WEEKS)
    mondays = [this_week - timedelta(weeks=ago) for ago in reversed(range(shown))]
    return [(monday, totals.weeks.get(monday, Tally())) for monday in mondays]


def _busiest_first(note: tuple[str, Tally]) -> tuple[int, str]:
    ref, tally = note
    return -(tally.delivered + tally.opened + tally.typed_before + tally.typed_since), ref


def _day(day: date) -> str:
    return f"{day.day} {day:%b} {day.year}"
