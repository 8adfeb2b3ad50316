"""The knobs beside the interrupt delay that decide when the kernel takes up received packets."""

from abc import abstractmethod

from jouletrace.collector.knobs.delay import Delay
from jouletrace.collector.knobs.knob import (
    ALONE,
    FileKnob,
    FileWrite,
    Grid,
    KnobError,
    Level,
    PartKnob,
    State,
    Write,
)
from jouletrace.collector.knobs.napi import DEFERRALS, SUSPENSION, TIMEOUT
from jouletrace.collector.knobs.port import Changes, Port
from jouletrace.models.runs import Run


class _PortKnob(PartKnob):
    """Some values of each port of the interface."""

    whole: Delay

    @abstractmethod
    def _changes(self, port: Port, level: float) -> Changes: ...

    @abstractmethod
    def _value(self, port: Port) -> float | None:
        """Give the value in force, if there is just one."""

    def current(self) -> Run:
        fields = self.whole.agreed(lambda port: {self.column: self._value(port)})
        return {name: value for name, value in fields.items() if value is not None}

    def writes(self, level: Level, found: State) -> list[Write]:
        ports = self.whole.ports
        return [write for port in ports for write in port.writes(self._changes(port, float(level)))]

    def apply(self, level: Level, found: State) -> None:
        for port in self.whole.ports:
            port.set(self._changes(port, float(level)), port.snapshot())

    def _require_coalescing(self) -> None:
        self.whole.require_interface()
        for port in self.whole.ports:
            if not port.coalescing():
                raise KnobError(f"{port.name} has no coalescing.")

    def _require_software_delay(self, beside: Grid) -> None:
        """The kernel heeds these attributes only while gro_flush_timeout is above 0."""
        if levels := beside.get(Delay.name):
            is_delayed = not self.whole.uses_nic and any(isinstance(n, float) and n for n in levels)
        else:
            is_delayed = all(each[TIMEOUT] for port in self.whole.ports for each in port.napis())
        if not is_delayed:
            raise KnobError(
                "It acts only beside a software delay. Give this system an itr_us above 0, and "
                'the file delay_method = "software".'
            )

    def _napi_value(self, port: Port, name: str) -> float | None:
        values = {each.get(name) for each in port.napis()} - {None}
        return float(values.pop() or 0) if len(values) == 1 else None


class Frames(_PortKnob):
    """The number of received frames that ends the NIC's delay early."""

    name = "rx_frames"

    def describe(self) -> str:
        self._require_coalescing()
        for port in self.whole.ports:
            if port.driver.most_frames == (0, 0):
                raise KnobError(f"{port.driver_name} has no rx-frames.")
        return f"rx-frames of {self.whole.where}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        for port in self.whole.ports:
            if (most := port.driver.most_frames) and float(level) > most[0]:
                raise KnobError(
                    f"{port.driver_name} heeds at most {most[0]} frames, not {level:g}."
                )
        delays = beside.get(Delay.name) or [self.whole.current().get("itr_us", "adaptive")]
        if not self.whole.uses_nic or any(isinstance(delay, str) for delay in delays):
            raise KnobError("It acts only beside a fixed delay of the NIC. Give itr_us in numbers.")

    def _changes(self, port: Port, level: float) -> Changes:
        return {"rx-frames": int(level)}

    def _value(self, port: Port) -> float | None:
        if not (nic := port.coalescing()) or port.driver.is_adaptive(nic):
            return None
        return float(nic["rx-frames"]) or None


class TxDelay(_PortKnob):
    """The NIC's delay of the interrupt for packets that it has sent."""

    name = "tx_delay_us"

    def describe(self) -> str:
        self._require_coalescing()
        for port in self.whole.ports:
            if self._follows_rx(port):
                raise KnobError(f"{port.driver_name} has one delay for both ways: use itr_us.")
        return f"tx-usecs of {self.whole.where}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        for port in self.whole.ports:
            port.driver.check(port.driver_name, float(level))

    def _changes(self, port: Port, level: float) -> Changes:
        return port.driver.fixed("tx", int(level), port.coalescing() or {})

    def _value(self, port: Port) -> float | None:
        nic = port.coalescing()
        if not nic or nic["adaptive-tx"] or 0 < nic["tx-usecs"] <= port.driver.highest_mode:
            return None
        return None if self._follows_rx(port) else port.driver.delay_us(nic["tx-usecs"])

    def _follows_rx(self, port: Port) -> bool:
        """Intel's older drivers report no tx-usecs when a queue has one vector for both ways."""
        return bool(port.driver.default_mode) and not (port.coalescing() or {}).get("tx-usecs")


class Deferrals(_PortKnob):
    """How many empty polls of the software delay pass before interrupts come back on."""

    name = "defer_hard_irqs"

    def describe(self) -> str:
        self.whole.describe()
        return f"napi_defer_hard_irqs of {self.whole.where}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        self._require_software_delay(beside)

    def _changes(self, port: Port, level: float) -> Changes:
        return {DEFERRALS: int(level)}

    def _value(self, port: Port) -> float | None:
        return self._napi_value(port, DEFERRALS)


class Suspension(_PortKnob):
    """How long interrupts stay off for a server that keeps finding work by busy polling."""

    name = "irq_suspend_us"

    def describe(self) -> str:
        self.whole.describe()
        for port in self.whole.ports:
            if not any(SUSPENSION in each for each in port.napis()):
                raise KnobError(
                    f"{port.name} has no NAPI to suspend. That needs Linux 6.13, and the link up."
                )
        return f"{SUSPENSION} of each NAPI of {self.whole.where}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        if level:
            self._require_software_delay(beside)

    def warnings(self, grid: Grid) -> list[str]:
        return ["irq_suspend_us acts only on a server that sets prefer_busy_poll with EPIOCSPARAMS"]

    def _changes(self, port: Port, level: float) -> Changes:
        return {SUSPENSION: round(level * 1000)}

    def _value(self, port: Port) -> float | None:
        timeout_ns = self._napi_value(port, SUSPENSION)
        return None if timeout_ns is None else timeout_ns / 1000


class BusyPoll(FileKnob):
    """How long a socket that has nothing to read polls the NIC itself."""

    name = "busy_poll_us"

    def describe(self) -> str:
        if not all(map(self.host.exists, self.paths())):
            raise KnobError(
                "There is no net.core.busy_poll here. It is one for the whole machine, and only "
                "the first network namespace has it."
            )
        return "net.core.busy_poll and net.core.busy_read"

    def current(self) -> Run:
        return self._common_value()

    def paths(self) -> list[str]:
        return [f"/proc/sys/net/core/{name}" for name in ("busy_poll", "busy_read")]

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        return [FileWrite(path, int(level)) for path in self.paths()]
