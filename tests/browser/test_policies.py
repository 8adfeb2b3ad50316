from itertools import combinations


def overlap(a, b):
    sides = ("left", "right"), ("top", "bottom")
    return all(a[low] < b[high] and b[low] < a[high] for low, high in sides)


def test_a_policy_leads_from_the_fronts_to_its_decisions(demo):
    demo.open("/?campaign=simulated-policies&sla_us=1000")
    for load in ("20K", "50K", "80K"):
        labels = demo.click(f"{load} requests/s").plot("fronts").locator(".annotation-text")
        boxes = labels.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
        assert not any(overlap(*pair) for pair in combinations(boxes, 2))
    assert "nmap" in demo.text("h1")
    assert all(name in "".join(labels.all_text_contents()) for name in ("carb", "performance"))
    at, best = next(
        each for each in enumerate(demo.traces("fronts")) if each[1]["meta"] == "winner"
    )
    demo.plot("fronts").scroll_into_view_if_needed()
    demo.click_at(*demo.pixel("fronts", at, best["x"][0], best["y"][0]))
    demo.page.wait_for_selector(".drawer .js-plotly-plot .point")
    demo.click("Open the timeline")
    assert "· nmap ·" in demo.text()
    assert "10,320 requests" in demo.traces("latency")[0]["name"]

    demo.page.locator(".thresholds a").click()
    demo.settle().page.evaluate("scrollTo(0, 0)")
    from_s, to_s = (float(demo.parameters[name][0]) for name in ("from_s", "to_s"))
    assert round((to_s - from_s) * 1e3) == 7
    at, marks = next(
        (at, trace)
        for at, trace in enumerate(demo.traces("tracks"))
        if (trace["meta"] or {}).get("mark") == "NMAP: top speed"
    )
    mark = "tracks", at, marks["x"][0], marks["y"][0]
    # Its track may lie below the window's edge.
    demo.page.evaluate("y => scrollBy(0, y - innerHeight / 2)", demo.pixel(*mark)[1])
    demo.page.mouse.move(*demo.pixel(*mark), steps=2)
    assert "NMAP: top speed\ncore 0" in demo.text("#readout")
