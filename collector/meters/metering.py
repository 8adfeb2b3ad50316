"""Read several meters during a recording, and give their figures to its run."""

from collections.abc import Sequence

from jouletrace.collector.meters.meter import PACKAGE, Meter, MeterReader
from jouletrace.models.outside_meters import columns_of
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run
from jouletrace.models.trace.series import NS_PER_S


class Metering:
    """Each meter has a thread of its own, so that one that hangs holds up no other."""

    def __init__(self, meters: Sequence[Meter]) -> None:
        """Of meters that share a name, the last counts."""
        named = {meter.name: meter for meter in meters}
        self._readers = [MeterReader(meter) for meter in named.values()]

    def start(self) -> None:
        for reader in self._readers:
            reader.start()

    def stop(self) -> None:
        for reader in self._readers:
            reader.stop()
        for reader in self._readers:
            reader.join()

    def report(self, run: Run, start_ns: int, end_ns: int) -> None:
        """Add each meter's energy and power between these times, or the reason for none."""
        for reader in self._readers:
            meter, metered = reader.meter, reader.over(start_ns, end_ns)
            if meter.name == PACKAGE:
                if metered.energy_j is None:
                    add_note(run, f"no energy from {meter.source}: {metered.note}", "suspect")
                else:
                    run["energy_j"] = metered.energy_j
                    doubt = f", and {metered.note}" if metered.note else ""
                    add_note(run, f"the energy is from {meter.source}{doubt}")
                continue
            if metered.energy_j is not None:
                energy, power = columns_of(meter.name)
                run[energy] = metered.energy_j
                run[power] = metered.energy_j / (end_ns - start_ns) * NS_PER_S
            if metered.note:
                add_note(run, f"{meter.name} meter: {metered.note}")
