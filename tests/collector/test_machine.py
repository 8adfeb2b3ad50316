from jouletrace.collector.machine import sleep_column


def test_every_idle_state_has_a_column():
    names = ["POLL", "C1", "C1E", "C2_ACPI", "C3", "C6", "C6P", "C7s", "C10", "haltpoll"]
    assert " ".join(sleep_column(name)[:-8] for name in names) == "c0 c1 c1e c2 c3 c6 c6 c7 c7 c1"
