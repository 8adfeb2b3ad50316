"""Put the Dash app together."""

from contextlib import suppress

from dash import Dash

from jouletrace.callbacks.access import Access, guard
from jouletrace.callbacks.cache import attach_cache
from jouletrace.callbacks.pages import PAGES
from jouletrace.callbacks.prefix import mount, path_prefix
from jouletrace.callbacks.routes import routes
from jouletrace.callbacks.turns import Turns
from jouletrace.callbacks.wiring import wire
from jouletrace.layouts import shell
from jouletrace.loaders.locations import store_path
from jouletrace.loaders.resources import ASSETS
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError

# A callback's request holds a URL and the names of its outputs.
_LARGEST_REQUEST_BYTES = 1_000_000
# Dash itself only logs a request that failed. assets/following.js says so, and asks again.
_RENDERER = "var renderer = new DashRenderer({callback_resolved: jouletrace.callbackResolved});"


def create_app(settings: Settings, demo_run_count: int = 0) -> Dash:
    """`demo_run_count` is how many runs the store will hold, if a demo is being built in it."""
    access, prefix = Access.from_settings(settings), path_prefix(settings)
    app = Dash(
        __name__,
        title="jouletrace",
        update_title="",
        assets_folder=str(ASSETS),
        requests_pathname_prefix=f"{prefix}/",
        routes_pathname_prefix="/",
        # Pages bring their components with them.
        suppress_callback_exceptions=True,
        enable_mcp=False,
    )
    app.renderer = _RENDERER
    app.index_string = app.index_string.replace("<html>", '<html lang="en">')
    tabs = [page for page in PAGES if page.name != "query" or not settings.no_query]
    app.layout = shell.root([(page.path, page.label, page.question) for page in tabs])
    turns = Turns(settings.limit("max_queries_at_once"), settings.max_page_query_s)
    app.server.config["QUERY_TURNS"] = turns
    app.server.config["DEMO_RUN_COUNT"] = demo_run_count
    app.server.config["STORE"] = store = Store(store_path(settings), settings)
    # Asked before the fork, so that a worker that has served nothing yet knows it too.
    app.server.config["HAS_SEEN_STORE"] = False
    with suppress(UserError):
        app.server.config["HAS_SEEN_STORE"] = store.exists()
    attach_cache(app.server)
    app.server.register_blueprint(routes)
    wire(app)
    # Flask and Dash would take these from variables that a developer's shell may have set.
    app.server.debug = False
    app.enable_dev_tools(
        debug=False, dev_tools_ui=False, dev_tools_hot_reload=False, dev_tools_props_check=False
    )
    app.server.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST_BYTES
    guard(app.server, access)
    mount(app.server, prefix)
    return app
