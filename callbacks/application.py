"""Put the Dash app together."""

from dash import Dash

from callbacks.cache import attach_cache
from callbacks.pages import PAGES
from callbacks.routes import routes
from callbacks.wiring import wire
from layouts import shell
from loaders.resources import ASSETS


def create_app() -> Dash:
    app = Dash(
        __name__,
        title="jouletrace",
        update_title="",
        assets_folder=str(ASSETS),
        # Pages bring their components with them.
        suppress_callback_exceptions=True,
        enable_mcp=False,
    )
    app.index_string = app.index_string.replace("<html>", '<html lang="en">')
    app.layout = shell.root([(page.path, page.label, page.question) for page in PAGES])
    attach_cache(app.server)
    app.server.register_blueprint(routes)
    wire(app)
    return app
