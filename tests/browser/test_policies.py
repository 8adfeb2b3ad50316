def test_a_policy_leads_from_the_fronts_to_its_decisions(demo):
    demo.open("/?campaign=simulated-policies&load=80000&sla_us=1000")
    assert "nmap with" in demo.text()
    assert {"carb", "metronome", "performance"} <= set(demo.plot("fronts").inner_text().split())
    label = demo.plot("fronts").locator(".textpoint", has_text="nmap").bounding_box()
    dots = [(at, t) for at, t in enumerate(demo.traces("fronts")) if t["customdata"] and t["x"]]
    pixels = [demo.pixel("fronts", at, trace["x"][0], trace["y"][0]) for at, trace in dots]
    demo.click_at(*min(pixels, key=lambda xy: abs(xy[0] - label["x"]) + abs(xy[1] - label["y"])))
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
    demo.page.mouse.move(*demo.pixel("tracks", at, marks["x"][0], marks["y"][0]), steps=2)
    assert "NMAP: top speed\ncore 0" in demo.text("#readout")
