"""The dashboard. `python app.py` and `gunicorn app:server` both serve it."""

import sys

from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.server import run_server
from jouletrace.callbacks.turns import seat_requests
from jouletrace.loaders.settings import read_settings
from jouletrace.models.errors import UserError

try:
    settings = read_settings()
    app = create_app(settings)
    seat_requests(server := app.server)
    if __name__ == "__main__":
        run_server(settings, server)
except UserError as error:
    # gunicorn gives up on a worker that raises, but would start one that exits again and again.
    if __name__ != "__main__":
        raise
    sys.exit(f"error: {error}")
