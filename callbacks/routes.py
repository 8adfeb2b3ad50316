"""Routes beside the pages: exports, the store's version, and the health check."""

from itertools import chain
from urllib.parse import quote

from flask import Blueprint, Response, abort, jsonify, request, stream_with_context
from plotly.io.json import to_json_plotly

from jouletrace.api.workloads import overview
from jouletrace.callbacks.exports import Export
from jouletrace.callbacks.forms import Link
from jouletrace.callbacks.page import Page
from jouletrace.callbacks.pages import PAGES, page_at
from jouletrace.callbacks.pages.timeline import perfetto_file
from jouletrace.callbacks.pages.timeline_choices import search_runs
from jouletrace.callbacks.render import (
    current_catalog,
    current_store,
    missing_runs,
)
from jouletrace.callbacks.responses import moved_to, plain_text
from jouletrace.layouts.printing import PRINT_DPI, PX_PER_INCH, WIDTHS_IN
from jouletrace.loaders.s3.client import StorageError
from jouletrace.models.errors import UserError

routes = Blueprint("jouletrace", __name__)
_TABLE_TYPES = {"csv": "text/csv", "tex": "text/x-tex", "md": "text/markdown"}


def _page_named(name: str) -> Page:
    return next((page for page in PAGES if page.name == name), None) or abort(404)


def _view_asked_for(name: str) -> Export:
    page = _page_named(name)
    link = Link.parse(request.query_string.decode(errors="replace"), current_store().settings)
    return Export.of(page, current_catalog(), link)


@routes.errorhandler(UserError)
def _explain(error: UserError) -> Response:
    return plain_text(503 if isinstance(error, StorageError) else 400, error)


@routes.before_app_request
def _only_pages_get_the_app() -> Response | None:
    """Dash answers any path with the app, whose relative links hold only beside the pages."""
    path = (request.view_args or {}).get("path", "")
    if "/" not in path:
        return None
    if page_at(name := path.removesuffix("/")):
        return moved_to(f"../{name}", request.query_string)
    advice = "Behind a reverse proxy, start the server with --prefix (JOULETRACE_PREFIX)."
    return plain_text(404, f"There is no such page. {advice}")


@routes.get("/healthz")
def health() -> tuple[Response, int]:
    try:
        catalog = current_catalog()
        has_runs = len(catalog) and len(catalog.query("SELECT 1 FROM runs LIMIT 1"))
    except UserError:
        return jsonify(status="the store cannot be read"), 503
    if catalog.damage and not has_runs:
        return jsonify(status="the store cannot be read"), 503
    # A proxy should go on sending visitors to the runs that are left.
    return jsonify(status="the store is damaged" if catalog.damage else "ok"), 200


@routes.get("/version/<name>")
def version(name: str) -> Response:
    """An open page asks this every few seconds, and draws itself again when the answer changes."""
    text = _page_named(name).version(current_catalog())
    return Response(text, mimetype="text/plain", headers={"Cache-Control": "no-store"})


def _table(name: str, form: str) -> Response:
    asked = _view_asked_for(name)
    pieces = iter(asked.table(form))
    # Taking the first piece now turns a failure into an error, not a truncated file.
    body = chain([next(pieces, "")], pieces)
    headers = {"Content-Disposition": f'attachment; filename="jouletrace-{name}.{form}"'}
    if notices := [*asked.notices, *missing_runs(asked.catalog)]:
        headers["X-Jouletrace-Notice"] = quote(" ".join(notices)[:600], safe=" =:,;")
    return Response(stream_with_context(body), mimetype=_TABLE_TYPES[form], headers=headers)


for _form in _TABLE_TYPES:
    routes.add_url_rule(f"/export/<name>.{_form}", _form, _table, defaults={"form": _form})


@routes.get("/figure/<name>/<figure>/<size>")
def figure_for_print(name: str, figure: str, size: str) -> Response:
    """What the PNG and SVG buttons draw."""
    asked = _view_asked_for(name)
    if size not in WIDTHS_IN:
        abort(404)
    answer = {"figure": asked.figure(figure, size), "px_per_inch": PX_PER_INCH, "dpi": PRINT_DPI}
    answer["notices"] = [*asked.notices, *missing_runs(asked.catalog)]
    return Response(to_json_plotly(answer), mimetype="application/json")


@routes.get("/systems")
def systems() -> Response:
    """The systems that the Export menu offers to rename: those of the link's campaigns."""
    counts = overview(current_catalog())
    own = counts[counts.campaign.isin(request.args.getlist("campaign"))]
    return jsonify(sorted(set((own if len(own) else counts).system)))


@routes.get("/export/timeline.pftrace")
def export_perfetto() -> Response:
    asked = _view_asked_for("timeline")
    name, pieces = perfetto_file(asked.catalog, asked.form)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    body = stream_with_context(chain([next(pieces)], pieces))
    return Response(body, mimetype="application/octet-stream", headers=headers)


@routes.get("/menu/runs")
def menu_of_runs() -> Response:
    """The runs that match what is typed into the timeline's menu."""
    link = Link.parse(request.query_string.decode(errors="replace"), current_store().settings)
    labels, more = search_runs(current_catalog(), link)
    return jsonify(runs=list(labels.items()), more=more)
