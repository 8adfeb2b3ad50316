"""The timeline's tables: totals, the events worth a jump, and the window's rows."""

from functools import partial
from typing import Any

import pandas as pd
from dash import html

from jouletrace.layouts.components import card, link_button, note, page_steps, swatch, table
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.timeline.lanes import Lane
from jouletrace.models.labels import (
    NOT_MEASURED,
    count,
    duration,
    number,
    percent,
    quantity,
    run_label,
)
from jouletrace.models.metrics import CPU_COUNTERS, change_pct, metric
from jouletrace.models.parsing import ns_to_seconds
from jouletrace.models.runs import Run, is_missing
from jouletrace.models.trace.comparison import TOTALS, Totals
from jouletrace.models.trace.series import TRAFFIC

ROWS_PER_PAGE = 20
# What a jump to a burst shows on each side of it.
_BURST_CONTEXT_NS = 250_000


def totals_card(lanes: list[Lane], all_totals: list[Totals]) -> html.Section:
    """A column per run, and one for each difference from the first."""
    headings: list[Any] = ["", swatch(lanes[0].name, lanes[0].colour)]
    for lane in lanes[1:]:
        headings += [swatch(lane.name, lane.colour), "Change"]
    rows = []
    for entry in TOTALS:
        first, *others = (found[entry.name] for found in all_totals)
        if any(value is not None for value in (first, *others)):
            rows.append([entry.title, _total(entry.name, first)])
            for value in others:
                rows[-1] += [_total(entry.name, value), percent(change_pct(value, first))]
    half = (len(rows) + 1) // 2
    parts = [rows] if len(lanes) > 2 else [rows[:half], rows[half:]]
    grids = html.Div(
        [table(headings, p, range(1, len(headings))) for p in parts], className="columns"
    )
    method = (
        "A sample of energy or counters is shared evenly over the time that it measured, so "
        "neighbouring windows add up. Energy is the whole machine's, whichever cores are shown."
    )
    if len(lanes) > 1:
        method += " Changes are (value ÷ first run's − 1) × 100."
    return card(
        "Totals for this window", grids, *map(_about, lanes), note(method), class_name="totals"
    )


def _total(name: str, value: float | None) -> str:
    """A share of a count is still shown as a count."""
    return number(round(value) if value and name in CPU_COUNTERS else value, 5)


def _about(lane: Lane) -> html.P:
    run = lane.run
    words = [f"{run_label(run)} · {run['campaign']}", run["run_id"], run["notes"]]
    if run["rx_packets_gap"] is not None:
        gaps = (number(run[f"{way}_bytes_gap"]) for way in ("rx", "tx"))
        words.append("bytes untraced: {} received, {} sent".format(*gaps))
        words.append(count(run["lost_events"] or 0, "lost event"))
    if run["status"] != "ok":
        words.append(run["status"])
    if run["origin"] == "simulated":
        words.append("simulated")
    return note(swatch(" · ".join(filter(None, words)), lane.colour))


def jumps_card(
    title: str, column: str, events: list[tuple[str, str, Run]], parameters: Parameters
) -> html.Section:
    """Takes each event, which has a `run_id`, with its run's name and colour."""
    track, tracks = "gap" if column == "gap_ns" else column, parameters.get("track")
    attributes: dict[str, Any] = {"data-jump": track}

    def row(name: str, colour: str, event: Run) -> list[Any]:
        t_ns = int(event["t_ns"])
        if column == "gap_ns":
            gap_ns = int(event["gap_ns"])
            size, before_ns, after_ns = duration(gap_ns), gap_ns + gap_ns // 4 + 1, gap_ns // 4 + 1
        else:
            size, before_ns, after_ns = quantity(event[column], "B"), *[_BURST_CONTEXT_NS] * 2
        address = href(
            "timeline",
            parameters,
            from_s=ns_to_seconds(max(0, t_ns - before_ns)),
            to_s=ns_to_seconds(t_ns + after_ns),
            at_s=ns_to_seconds(t_ns),
            track=list(dict.fromkeys([*tracks, track])) if tracks else (),
            rows_run=event["run_id"],
            rows_page=(),
        )
        link = html.A(size, href=address, **attributes)
        return [swatch(name, colour), link, ns_to_seconds(t_ns), number(event["cpu"])]

    if not events:
        return card(title, note("None in this window."))
    headings = ["Run", "Jump to", "Time (s)", "Core"]
    return card(title, table(headings, [row(*event) for event in events], (1, 2, 3)))


def event_fields(events: pd.DataFrame) -> dict[str, list[str]]:
    """Every field of each event, as text under its heading."""
    exact = [f"{t_ns // 10**9}.{t_ns % 10**9:09d}" for t_ns in events.t_ns.tolist()]
    gaps = [NOT_MEASURED if is_missing(gap) else f"{gap:,.3f}" for gap in events.gap_us.tolist()]
    return {
        "Time (s)": exact,
        "Core": list(map(str, events.cpu.tolist())),
        "Kind": events.kind.tolist(),
        **({"Queue": list(map(number, events.queue.tolist()))} if "queue" in events else {}),
        "Gap (µs)": gaps,
        **{metric(n).title: list(map(number, events[n].tolist())) for n in TRAFFIC if n in events},
    }


def page_count(rows: int) -> int:
    return max(1, -(-rows // ROWS_PER_PAGE))


def rows_card(
    events: pd.DataFrame,
    page: int,
    total: int,
    runs: dict[str, str],
    run_id: str,
    at_ns: int | None,
    parameters: Parameters,
) -> html.Section:
    """`runs` holds names by id; the rows are those of `run_id`. One at `at_ns` is highlighted."""
    last, address = page_count(total), partial(href, "timeline", parameters)
    tools = [
        link_button(name, None if other == run_id else address(rows_run=other, rows_page=()))
        for other, name in runs.items()
        if len(runs) > 1
    ]
    tools += page_steps(page, last, lambda to: address(rows_page=str(to)))
    everything = href("export/timeline.csv", parameters, raw="true")
    tools.append(html.A("All rows as CSV", href=everything, download="", className="button"))
    fields: dict[str, list[Any]] = event_fields(events)
    times = zip(events.t_ns.tolist(), fields["Time (s)"], strict=True)
    fields["Time (s)"] = [html.Mark(text) if t_ns == at_ns else text for t_ns, text in times]
    grid = table(list(fields), zip(*fields.values(), strict=True), range(len(fields)))
    title = f"{count(total, 'row')}, page {page:,} of {last:,}"
    return card(title, html.Div(tools, className="actions"), grid, class_name="rows")
