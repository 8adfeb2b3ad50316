"""`make testbed`: python -m jouletrace.collector.testbed STORE [SWEEP.toml]"""

import os
import shlex
import sys
from datetime import datetime
from pathlib import Path

from jouletrace.collector.testbed.sweep import TEMPLATE, sweep_testbed
from jouletrace.loaders.settings import read_settings
from jouletrace.models.errors import UserError


def main(store: str, template: str | Path = TEMPLATE) -> int | str:
    campaign = f"testbed-{datetime.now():%Y%m%dT%H%M%S}"
    try:
        settings, arguments = read_settings(store=store), ["--campaign", campaign]
        status = sweep_testbed(Path(template), settings, arguments, is_machine_wide=True)
    except (UserError, OSError) as error:
        return f"error: {error}"
    if not status:
        program = os.path.relpath(Path(sys.executable).with_name("jouletrace"))
        print("To see it:", shlex.join([program, "serve", "--store", store]), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else __doc__)
