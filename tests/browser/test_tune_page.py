from tests.needs import command_rows


def test_the_page_its_csv_and_the_command_agree(real, study_store):
    real.open("/tune?workload=memcached&load=400000&system=linux_tuned&sla_us=200&seed=3&trials=6")
    flags = "--campaign paper --workload memcached --load 400000 --system linux_tuned --sla-us 200"
    flags += " --seed 3 --trials 6"
    printed = command_rows("tune", "--replay", "--store", study_store, *flags.split())
    saved = real.csv_rows()
    for name in ("itr_us", "dvfs_ghz", "energy_j"):
        assert [float(row[name]) for row in saved] == [row[name] for row in printed]
    real.page.click(".closing summary")
    tuner, random = real.traces("progress")
    assert tuner["y"] == [row["excess_pct"] for row in printed]
    assert random["y"] == [row["random_excess_pct"] for row in printed]
    ticks = real.plot("trials").evaluate("plot => plot.layout.xaxis.ticktext")
    (tried,) = (trace for trace in real.traces("trials") if trace["name"] == "Trials, in order")
    assert {float(ticks[x]) for x in tried["x"]} == {row["itr_us"] for row in printed}
    caps = real.plot("knobs").evaluate("plot => plot.layout.yaxis3.ticktext")
    (capped,) = (trace for trace in real.traces("knobs") if trace.get("yaxis") == "y3")
    assert [float(caps[y]) for y in capped["y"]] == [row["power_cap_w"] for row in printed]
    assert "of 10 seeds" in real.text("main")

    settings = real.choose("rows", "Settings").csv_rows()
    within = [float(row["energy_j"]) for row in settings if row["can_win"] == "true"]
    assert f"the best of {len(settings)} settings" in real.text().lower()
    assert f"({min(within):,.0f} J)" in real.text()


def test_an_sla_that_nothing_meets_shows_the_nearest_miss(demo):
    demo.open("/tune?workload=memcached&sla_us=1&trials=3")
    assert demo.text().startswith("No setting of this sweep meets p99 ≤ 1 µs.\n\nThe nearest miss")
    assert "Simulated data" in demo.text(".notices")
    assert not demo.plot("progress").is_visible()
