"""The dashboard. `python app.py` and `gunicorn app:server` both serve it."""

import sys

from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.server import run_server
from jouletrace.models.errors import UserError

try:
    app = create_app()
    server = app.server
    if __name__ == "__main__":
        run_server(server)
except UserError as error:
    # gunicorn gives up on a worker that raises, but would start one that exits again and again.
    if __name__ != "__main__":
        raise
    sys.exit(f"error: {error}")
