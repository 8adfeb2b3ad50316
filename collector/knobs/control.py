"""Take sole control of some knobs, and give them back however the work ends."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from jouletrace.collector.host import Host
from jouletrace.collector.knobs.journal import Entry, Journal, StateFolder
from jouletrace.collector.knobs.knob import Knob, Level
from jouletrace.collector.stopping import Signals, stopping_cleanly
from jouletrace.loaders.progress import Say
from jouletrace.models.errors import UserError


class HeldKnobs:
    """Knobs that this process alone may set, with their first values in the journal."""

    def __init__(self, knobs: Sequence[Knob], signals: Signals, journal: Journal) -> None:
        self.signals = signals
        self._knobs, self._journal = knobs, journal
        self.entries = [Entry.of(knob) for knob in knobs]
        self.is_kept = False

    def set(self, setting: Mapping[str, Level]) -> None:
        """A knob that the setting does not name goes back to how it was found."""
        self.signals.check()
        self.is_kept = False
        for knob, entry in zip(self._knobs, self.entries, strict=True):
            if knob.name in setting:
                knob.apply(setting[knob.name], entry.found)
            else:
                knob.restore(entry.found)

    @contextmanager
    def holding(self, knob: Knob) -> Iterator[None]:
        """One more knob, for a part of the work: a server may be a new process in each trial."""
        entry = Entry.of(knob)
        self._journal.add([entry])
        try:
            yield
        finally:
            knob.restore(entry.found)
            self._journal.drop(entry)

    def keep(self) -> None:
        """Leave the last setting in force, unless an error or a signal ends the work."""
        self.is_kept = True


@contextmanager
def take_control(host: Host, knobs: Sequence[Knob], say: Say) -> Iterator[HeldKnobs]:
    folder = StateFolder(host)
    with folder.locked(), stopping_cleanly() as signals:
        # Otherwise the killed sweep's last setting would pass for the original.
        if titles := folder.journal.restore():
            say(f"Restored what a killed sweep or policy left changed: {', '.join(titles)}.")
        control = HeldKnobs(knobs, signals, folder.journal)
        try:
            try:
                folder.journal.add(control.entries)
                for knob, entry in zip(knobs, control.entries, strict=True):
                    knob.prepare(entry.found)
                folder.journal.update(control.entries)
                yield control
            except Exception:
                signals.check()
                raise
            finally:
                signals.is_shielded = True
            if control.is_kept and not signals.received:
                folder.before_tuning.add(control.entries)
                folder.journal.forget()
        finally:
            folder.journal.restore()


def restore_knobs(host: Host, say: Say, *, forget: bool = False) -> None:
    """Undo the latest change: a killed sweep if there is one, else a tuned setting."""
    folder = StateFolder(host)
    journals = [each for each in (folder.journal, folder.before_tuning) if each.path.exists()]
    if not journals:
        say("Nothing to restore.")
        return
    with folder.locked(), stopping_cleanly(is_shielded=True):
        try:
            titles = journals[0].restore()
            say(f"Restored {', '.join(titles)}." if titles else "Nothing to restore.")
        except UserError as error:
            if not forget:
                raise
            journals[0].forget()
            say(f"Restored what could be, and forgot the rest. {str(error).splitlines()[0]}")
    if len(journals) > 1:
        say("A tuned setting is still in force. Run restore again to undo that too.")
