"""Recognise a view that redoes one of the paper's figures, on whichever page it opens."""

from jouletrace.api.explore import preset_links
from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.forms import Form
from jouletrace.callbacks.page import View
from jouletrace.layouts.components import note
from jouletrace.layouts.links import CARRIED
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.explore.presets import PRESETS, Parameters, Preset

# These choose other runs or another goal, unless they only spell out a default.
_NARROWING = (*CARRIED, "hide_suspect", "hide_violators")
_DEFAULTS = {("cost", "energy_j"), ("sla_us", "500"), ("sla_us", "off")}


def stored_presets(catalog: Catalog) -> list[tuple[Preset, Parameters | None]]:
    return cached(catalog, "presets", lambda: preset_links(catalog))


def shown_preset(catalog: Catalog, path: str, form: Form) -> Preset | None:
    """Find the preset whose runs, goal and axes this view has. It may be styled differently."""
    link = form.link
    if not any((each.path, [each.workload]) == (path, link["workload"]) for each in PRESETS):
        return None
    for preset, own in stored_presets(catalog):
        if own and preset.path == path and all(link[name] == own[name] for name in own):
            added = {(name, text) for name in _NARROWING if name not in own for text in link[name]}
            changes = {pair for pair in added if pair[1] != "false"} - _DEFAULTS
            # The Fronts page reads `loop` as None unless it changes the axes.
            if not changes and not form.values.get("loop"):
                return preset
    return None


def name_preset(catalog: Catalog, path: str, form: Form, view: View) -> None:
    """Put a preset's name and caveat under the answer, and keep its filters to this page."""
    headline = view.parts.get("headline")
    if isinstance(headline, list) and (preset := shown_preset(catalog, path, form)):
        words = f"After the paper's {preset.name}, “{preset.title}”. {preset.caveat}"
        headline.append(note(words.rstrip()))
        view.unasked = [*view.unasked, *preset.view]
