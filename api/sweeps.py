"""How far has a sweep got, and what is the best setting so far?"""

import math
import time
from contextlib import suppress

from jouletrace.api.pareto import fronts
from jouletrace.api.questions import ParetoQuestion
from jouletrace.api.results import SIMULATED
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.sweep_status import SweepStatus
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count
from jouletrace.models.pareto import answers


def parameters_of(status: SweepStatus) -> dict[str, list[str]]:
    """Give the parameters of the sweep's own fronts, under the goal in its file."""
    return status.goal | {"campaign": [status.campaign], "workload": [status.workload]}


def progress_words(status: SweepStatus) -> tuple[str, str]:
    """Give the sweep's state, and the rest of the sentence. They change at most once a minute."""
    name = f"The {'sweep' if status.verb == 'sweep' else 'search'} {status.campaign}"
    failed = f" ({status.failed:,} failed)" if status.failed else ""
    done = f"{status.done:,} of {count(status.trials, 'trial')} done{failed}"
    resume = " Run the same command to resume." if status.verb == "sweep" else ""
    if status.state == "running":
        left = "" if status.end_unix_s is None else f", {_left_words(status.end_unix_s)}"
        return f"{name} is running", f": {done}{left}."
    if status.state == "silent":
        silence = _minutes_words(time.time() - status.written_unix_s)
        return f"{name} has sent no news for {silence}", f", with {done}. It may have died."
    if status.state == "died":
        return f"{name} died", f", with {done}. `jouletrace restore` puts its knobs back.{resume}"
    return f"{name} was stopped", f", with {done}.{resume}"


def _left_words(end_unix_s: float) -> str:
    left_s = end_unix_s - time.time()
    if left_s < 60:
        return "under a minute left" if left_s > -60 else "taking longer than expected"
    return f"about {_minutes_words(left_s)} left"


def _minutes_words(seconds: float) -> str:
    hours, minutes = divmod(math.floor(seconds / 60 + 0.5), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def best_so_far(catalog: Catalog, status: SweepStatus) -> list[str]:
    """Give the answer of Fronts at each load, with its cautions."""
    sentences = []
    # There may be no trial yet, or none that has measured the file's cost.
    with suppress(UserError):
        question = ParetoQuestion.parse(parameters_of(status))
        for pareto, panels in fronts(catalog, question).found if len(catalog) else ():
            marks = [SIMULATED] if pareto.workload.is_simulated else []
            for panel in panels:
                doubts = "; ".join([*marks, *panel.winner_cautions])
                sentences.append(
                    "".join(answers.answer(pareto, panel)) + (doubts and f" ({doubts})")
                )
    return sentences
