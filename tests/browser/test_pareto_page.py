from rigs.servers import serving
from tests.needs import run_command


def points(tab):
    """Each clickable point's trace, x, y and id."""
    return [
        (at, *point)
        for at, trace in enumerate(tab.traces("fronts"))
        for point in zip(trace["x"], trace["y"], trace["customdata"], strict=False)
    ]


def test_from_a_front_to_a_single_interrupt_and_back(demo):
    demo.open("/?workload=netpipe&load=8192&system=linux_default&per=run")
    assert "Simulated data" in demo.text(".notices")
    answer = demo.text()
    trace, x, y, run_id = points(demo)[0]
    demo.click_at(*demo.pixel("fronts", trace, x, y))
    assert demo.parameters["point"] == [run_id]
    demo.click("Open the timeline")
    assert demo.parameters["run"] == [run_id]
    assert "Simulated data" in demo.text(".notices")
    zooms = 0
    while len(times_s := demo.traces("tracks")[0]["x"]) > 1:
        assert zooms < 8
        middle_s = times_s[len(times_s) // 2]
        x, y = demo.pixel("tracks", 0, middle_s, 0)
        demo.drag((x - 40, y - 10), (x + 40, y - 10))
        zooms += 1
    assert demo.text().startswith("1 interrupt in")
    demo.page.mouse.move(*demo.pixel("tracks", 0, times_s[0], 0))
    assert f"{times_s[0]:.9f}" in demo.text("#readout")
    assert "Packets received" in demo.text("#readout")
    for _ in range(zooms + 2):
        demo.back()
    assert demo.text() == answer
    assert "point" not in demo.parameters


def test_choosing_a_load_then_its_winner_covers_nothing(demo):
    demo.open("/").click("100K requests/s")
    assert demo.text().startswith("At 100K requests/s")
    at, winner = next(
        each for each in enumerate(demo.traces("fronts")) if each[1]["meta"] == "winner"
    )

    def pixel():
        demo.plot("fronts").scroll_into_view_if_needed()
        return demo.pixel("fronts", at, winner["x"][0], winner["y"][0])

    x, y = pixel()
    demo.drag((x - 90, y - 50), (x + 30, y + 15))
    assert "zoom" in demo.parameters
    x, y = pixel()
    demo.page.mouse.move(x, y, steps=2)
    demo.page.wait_for_selector(".hovertext")
    demo.page.mouse.dblclick(x, y)
    demo.page.wait_for_timeout(400)
    assert not {"zoom", "point"} & demo.settle().parameters.keys()

    demo.click_at(*pixel())
    assert "100K requests/s · ebbrt_tuned" in demo.text(".drawer h3")
    plot, drawer = (demo.page.locator(s).bounding_box() for s in (".fronts > .figure", ".drawer"))
    assert plot["x"] + plot["width"] <= drawer["x"] and drawer["width"] >= 350
    assert demo.click("Close").text().startswith("At 100K requests/s")


def test_the_page_its_csv_and_the_command_agree(real, study_store):
    real.open("/?workload=memcached&load=600000&sla_us=300")
    flags = "--campaign", "paper", "--workload", "memcached", "--load", 600000, "--sla-us", 300
    printed = run_command("pareto", "--store", study_store, *flags, "--all", "--format", "csv")
    assert real.download("[data-action=csv]").decode().splitlines() == printed.splitlines()
    rows = real.csv_rows()
    plotted = sorted((x, y) for _, x, y, _ in points(real))
    assert plotted == sorted((float(row["p99_us"]), float(row["energy_j"])) for row in rows)
    least_j = min(float(row["energy_j"]) for row in rows if float(row["p99_us"]) <= 300)
    assert f"{least_j:,.0f} J" in real.text()
    # Violators reach milliseconds, and must not stretch the axis.
    assert plotted[-1][0] > 1000
    assert real.plot("fronts").evaluate("plot => plot._fullLayout.xaxis.range[1]") < 330


def test_a_point_without_a_trace_offers_the_nearest_traces(real):
    real.open(
        "/?workload=netpipe&load=8192&system=linux_tuned&itr_us=8&dvfs_ghz=2.5&power_cap_w=135"
    )
    real.page.locator(".systems .note a").first.click()
    assert "From netpipe-rapl135. Differs in campaign." in real.settle().text(".drawer li")
    real.page.locator(".drawer li a").first.click()
    assert real.settle().text().startswith("25,365 interrupts")


def test_an_empty_store_says_how_to_fill_it(new_tab, tmp_path):
    with serving(tmp_path / "absent", workers=1) as address:
        tab = new_tab(address)
        for path in ("/", "/timeline"):
            assert "jouletrace import PATH" in tab.open(path).text(), path
