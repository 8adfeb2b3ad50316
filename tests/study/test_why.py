"""The study's own data tells the paper's stories."""

import pytest

import jouletrace as library


@pytest.fixture
def store(study_store):
    return library.open(study_store)


@pytest.fixture
def run_of(store):
    def find(workload, system, **filters):
        runs = store.runs(campaign="paper", workload=workload, system=system, **filters)
        return runs.run_id[runs.status == "ok"].iloc[0]

    return find


def parts(result):
    return result.rows.set_index("part").energy_j


def figure(result, label):
    [line] = (line for line in result.remarks if line.startswith(label))
    return [float(text.replace(",", "")) for text in line.rpartition(": ")[2].split(" → ")]


def test_memcached_at_400k_against_the_default(store, run_of):
    setting = {"load": 400_000, "itr_us": 300, "dvfs_ghz": 1.3, "power_cap_w": 75}
    result = store.explain(run_of("memcached", "linux_tuned", **setting))
    for words in (
        "12.8M interrupts become 1.04M",
        "instructions fall by 22%",
        "the cores are busy about as long",
        "1,926 J become 1,170 J",
    ):
        assert words in result.answer
    assert parts(result).sum() == pytest.approx(1170.12 - (1924.01 + 1927.74 + 1925.65) / 3)
    assert abs(parts(result)["unexplained"]) < 50 and abs(parts(result)["static power"]) < 1
    assert parts(result).idxmin() == "cost of a cycle"


def test_batching_saves_instructions_and_more_so_at_a_fast_clock(store, run_of):
    def batching(dvfs_ghz):
        setting = {"load": 200_000, "dvfs_ghz": dvfs_ghz, "power_cap_w": 135}
        prompt, late = (
            run_of("memcached", "linux_tuned", itr_us=us, **setting) for us in (50, 400)
        )
        return parts(store.explain(late, against=prompt))

    slow, fast = batching(1.3), batching(2.9)
    assert fast["work per request"] < slow["work per request"] < 0
    assert fast.sum() < 3 * slow.sum() < 0


def test_polling_runs_more_instructions_and_gives_up_sleep(store, run_of):
    setting = {"load": 200_000, "dvfs_ghz": 2.9, "power_cap_w": 135}
    sleeping = run_of("memcached", "ebbrt_tuned", itr_us=400, **setting)
    result = store.explain(run_of("memcached", "ebbrt_poll", **setting), against=sleeping)
    assert parts(result).idxmax() == "work per request" and parts(result).sum() > 0
    assert figure(result, "Busy fraction")[1] > 0.95


def test_polling_small_messages_wins_by_finishing_sooner(store, run_of):
    result = store.explain(run_of("netpipe", "ebbrt_poll", load=64, dvfs_ghz=1.2))
    assert parts(result).idxmin() == "run time" and "The run takes" in result.answer
    # These runs have no counters.
    assert "instructions" not in result.answer


def test_a_slow_library_os_stays_busy_and_skips_interrupts(store, run_of):
    fast, slow = (
        run_of("nodejs", "ebbrt_tuned", itr_us=4, dvfs_ghz=ghz, power_cap_w=135)
        for ghz in (2.9, 1.3)
    )
    result = store.explain(slow, against=fast)
    (before, after), busy = figure(result, "Interrupts per"), figure(result, "Busy fraction")
    assert after < 0.2 * before and busy[1] > busy[0]
    assert parts(result)["static power"] > 0 > parts(result)["cost of a cycle"]


def test_the_library_os_uses_less_energy_at_equal_settings(store):
    result = store.compare("linux_tuned", "ebbrt_tuned", by="system", workload="memcached")
    assert list(result.rows.metric) == ["energy_j", "p99_us"]
    assert list(result.rows.verdict) == ["lower"] * 2 and set(result.rows.pairs) == {728}
    # Another campaign's stray run must not make this a closed loop.
    assert "Caution" not in " ".join(result.remarks)
