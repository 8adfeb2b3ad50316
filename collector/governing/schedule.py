"""Put a plan's steps on this machine as its interface's packet rate calls for them."""

import time
from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np

from jouletrace.collector.applying.setting import Application, levels_of
from jouletrace.collector.governing.agent import Agent
from jouletrace.collector.governing.decisions import Decision, Log
from jouletrace.collector.governing.latency_feed import Feed
from jouletrace.collector.governing.spec import ScheduleSpec
from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.collector.knobs import knobs_of, to_hold
from jouletrace.collector.knobs.delay import Delay
from jouletrace.collector.knobs.knob import Level
from jouletrace.loaders.progress import Say
from jouletrace.models.errors import UserError
from jouletrace.models.labels import listed, plain, rate_words, setting_label
from jouletrace.models.plan.saved import PlanFile, Setting, Step
from jouletrace.models.policies.schedule import Follower, Move, SlaWatch
from jouletrace.models.trace.markers import SCHEDULE_KINDS
from jouletrace.models.trace.series import NS_PER_S

Levels = Mapping[str, Level]

_REASONS = {Move.OUTSIDE: ", outside the plan", Move.SLA_BROKEN: ", with the SLA broken"}


class Steps:
    """A plan's settings as knobs of this machine. Making it checks them, and changes nothing."""

    def __init__(self, plan: PlanFile, host: Host, interface: str, say: Say) -> None:
        self._plan, self._host = plan, host
        said: dict[str, None] = {}

        def checked(setting: Setting) -> Application:
            return Application(host, interface, plan.run_fields(setting), said.setdefault)

        steps = [checked(step.setting) for step in plan.schedule]
        if any(each.others != steps[0].others for each in steps):
            raise UserError("The plan's steps differ in a knob that jouletrace cannot set.")
        # What the plan does not say of stock stays as it was found.
        stock = dict(plan.stock or {})
        is_adaptive = stock.get("itr_mode") == "adaptive" and stock.pop("itr_mode")
        at_stock = checked(stock).levels if levels_of(stock)[0] else {}
        if is_adaptive:
            at_stock[Delay.name] = "adaptive" if Delay(host, interface).uses_nic else "default"
        for warning in said:
            say(warning)
        self._levels: list[Levels] = [*(each.levels for each in steps), at_stock]
        names = {name for levels in self._levels for name in levels}
        self._delay = Delay(host, interface, steps[0].method)
        self.knobs = to_hold(knobs_of(host, interface, steps[0].method, names), names)

    def levels_at(self, step: Step | None) -> Levels:
        schedule = self._plan.schedule
        return self._levels[len(schedule) if step is None else schedule.index(step)]

    def require_no_resets(self) -> None:
        """Refuse a plan that is known to take the link down, just when the load has risen."""
        for port in self._delay.ports if self._delay.uses_nic else ():
            nic = port.coalescing() or {}
            found: Level = "adaptive" if port.driver.is_adaptive(nic) else nic["rx-usecs"]
            used = map(self.levels_at, [*self._plan.schedule, None])
            delays = dict.fromkeys(levels.get(Delay.name, found) for levels in used)
            for pair in combinations(delays, 2):
                if port.driver.resets_between(*pair):
                    raise UserError(
                        f"{port.driver_name} takes the link of {port.name} down when the delay "
                        f"changes between {listed(list(map(plain, pair)))}. Plan again with delays "
                        f"of {port.driver.reset_below_us} µs or more, or pass --allow-resets."
                    )

    def link_changes(self) -> list[str | None]:
        """Count the times that each port's link has gone up or down."""
        paths = (f"{NET_FOLDER}/{port.name}/carrier_changes" for port in self._delay.ports)
        return list(map(self._host.read_optional, paths))


class Scheduler:
    """The loop of `govern plan`. `put` sets the knobs, and `packets` counts those received."""

    def __init__(
        self,
        plan: PlanFile,
        spec: ScheduleSpec,
        steps: Steps,
        put: Callable[[Levels], None],
        packets: Callable[[], int],
        feed: Feed | None,
        log: Log,
        say: Say,
    ) -> None:
        self._spec, self._steps, self._put = spec, steps, put
        self._packets, self._feed, self._log, self._say = packets, feed, log, say
        self._follower = Follower(plan, spec.rule)
        self._watch = SlaWatch(plan.bounds, spec.rule.hold_epochs)
        if feed and not self._watch.bounds:
            raise UserError("The plan has no bound on latency, so a latency feed cannot help.")
        self.resets = self.timed_epochs = self._counted = self._counted_ns = 0

    def start(self) -> None:
        self._put(self._steps.levels_at(None))
        self._count_afresh()

    def run(self, agent: Agent) -> None:
        while agent.wait(self._spec.epoch_ms / 1000):
            self.end_epoch(time.monotonic_ns())
        if self._feed and not self.timed_epochs:
            agent.caution = "the latency feed gave nothing, so the SLA was not watched"

    def end_epoch(self, now_ns: int) -> None:
        counted, latencies_us = self._packets(), np.array(self._feed() if self._feed else [])
        packets, epoch_s = counted - self._counted, (now_ns - self._counted_ns) / NS_PER_S
        self._counted, self._counted_ns = counted, now_ns
        # Some drivers start their counters afresh when they reset the NIC.
        if packets < 0:
            return
        assert self._spec.packets_per_request, "taken from the plan if it was not given"
        load_rps = packets / self._spec.packets_per_request / epoch_s
        self.timed_epochs += bool(len(latencies_us))
        if move := self._follower.on_epoch(load_rps, self._watch.is_broken(latencies_us)):
            self._make(move, load_rps)

    def _make(self, move: Move, load_rps: float) -> None:
        step, changes = self._follower.step, self._steps.link_changes()
        self._put(self._steps.levels_at(step))
        self._log(Decision(time.monotonic_ns(), None, SCHEDULE_KINDS[move], load_rps))
        setting = setting_label(step.setting) if step else "stock"
        self._say(f"At {rate_words(load_rps)} requests/s{_REASONS.get(move, '')}: {setting}")
        if self._steps.link_changes() != changes:
            self.resets += 1
            self._follower.note_reset()
            self._say("warning: that took the link down, so slower settings will now wait longer.")
        self._count_afresh()

    def _count_afresh(self) -> None:
        """What arrived or was timed while the knobs moved says nothing about the new setting."""
        self._counted, self._counted_ns = self._packets(), time.monotonic_ns()
        self._watch.forget()
        if self._feed:
            self._feed()
