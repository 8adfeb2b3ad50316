"""NMAP's two thresholds, as a run's own burst gives them."""

from typing import Any

from dash import html

from jouletrace.layouts.components import card, note, swatch, table
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.labels import duration, number
from jouletrace.models.parsing import ns_to_seconds
from jouletrace.models.policies.nmap_profile import EARLY_INTERRUPTS, Profile

_METHOD = (
    "From the window's largest burst. NI_TH is the most packets that a core handled in polling "
    f"mode after any of its first {EARLY_INTERRUPTS} interrupts. CU_TH is its polling-mode packets "
    "per interrupt-mode packet. Each is the median of the busy cores. Profile a run at the top "
    "frequency, and at the load that your SLA was set for."
)


def thresholds_card(
    profiles: list[tuple[str, str, Profile | None]], parameters: Parameters
) -> html.Section:
    """Takes each profile with its run's name and colour."""

    def row(name: str, colour: str, profile: Profile | None) -> list[Any]:
        if not profile:
            return [swatch(name, colour), "No interrupt-mode packet in this window", "", "", ""]
        start, end = ns_to_seconds(profile.from_ns), ns_to_seconds(profile.to_ns)
        address = href("timeline", parameters, from_s=start, to_s=end, rows_page=())
        burst = html.A(f"{duration(profile.to_ns - profile.from_ns)} from {start} s", href=address)
        limits = profile.thresholds
        return [
            swatch(name, colour),
            burst if profile.is_burst else "None stands out, so the whole window",
            *(
                number(value, 3)
                for value in (len(profile.cpus), limits.ni_packets, limits.cu_ratio)
            ),
        ]

    headings = ["Run", "Burst", "Busy cores", "NI_TH (packets)", "CU_TH"]
    grid = table(headings, [row(*each) for each in profiles], (2, 3, 4))
    return card("NMAP's thresholds", grid, note(_METHOD), class_name="thresholds")
