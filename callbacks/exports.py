"""From a link to its figure or table for a paper, for the export routes and `export` alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from jouletrace.api.exporting import styling, table_text
from jouletrace.api.questions import ExportQuestion
from jouletrace.api.workloads import colours
from jouletrace.callbacks.forms import Form, Link
from jouletrace.callbacks.page import Page
from jouletrace.callbacks.render import page_table, print_figure, read_form
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.printing import Styling
from jouletrace.loaders.store.catalog import Catalog

# The options that a link may hold beside its view. On Fronts, `size` is the knob that sizes dots.
STYLE_PARAMETERS = tuple(name for name in ExportQuestion.options() if name != "size")


@dataclass(frozen=True)
class Export:
    page: Page
    catalog: Catalog
    form: Form
    style: Styling
    # What had to be ignored. Drawing the figure may add to these.
    notices: list[str]

    @classmethod
    def of(
        cls, page: Page, catalog: Catalog, link: Link, flags: Mapping[str, object] | None = None
    ) -> "Export":
        """Read the view and its options from a link. Flags add to those options."""
        given = {name: link[name] for name in STYLE_PARAMETERS}
        question, flagged = ExportQuestion.parse(given), ExportQuestion.parse(flags or {}, True)
        both = {name: own or getattr(question, name) for name, own in flagged.values().items()}
        question = ExportQuestion.of(both | {"name": question.name + flagged.name})
        style, notices = styling(question, colours(catalog) if question.name else ())
        form = read_form(page, catalog, link.replace(**dict.fromkeys(given, ())))
        return cls(page, catalog, form, style, [*form.notices, *notices])

    def table(self, form: str) -> Iterable[str]:
        return table_text(page_table(self.page, self.catalog, self.form), form, self.style.names)

    def figure(self, name: str | None, size: str) -> Figure:
        drawn, notices = print_figure(self.page, self.catalog, self.form, name, size, self.style)
        self.notices.extend(notices)
        return drawn
