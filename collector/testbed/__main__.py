"""`make testbed`: python -m jouletrace.collector.testbed STORE [SWEEP.toml]"""

import os
import shlex
import sys
from datetime import datetime
from pathlib import Path

from jouletrace.collector.stopping import Stopped, stopping_cleanly
from jouletrace.collector.testbed.sweep import TEMPLATE, sweep_testbed
from jouletrace.models.errors import UserError


def main(store: str, template: str | Path = TEMPLATE) -> int | str:
    if os.geteuid():
        return "error: the test bed makes network namespaces, so run it as root."
    campaign = f"testbed-{datetime.now():%Y%m%dT%H%M%S}"
    try:
        with stopping_cleanly():
            status = sweep_testbed(Path(template), ["--store", store, "--campaign", campaign])
    except Stopped as stop:
        return stop.exit_status
    except (UserError, OSError) as error:
        return f"error: {error}"
    if not status:
        program = os.path.relpath(Path(sys.executable).with_name("jouletrace"))
        print("To see it:", shlex.join([program, "serve", "--store", store]), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else __doc__)
