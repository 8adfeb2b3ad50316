def test_a_query_is_typed_run_corrected_and_shared(demo):
    demo.open("/query?workload=nodejs").click("Gap distribution per ITR")
    editor = demo.page.locator("#sql")
    assert editor.input_value() == demo.parameters["sql"][0] and "lag(" in editor.input_value()
    assert len(demo.traces("plot")) == 5 and "Simulated" in demo.text(".notices")

    editor.fill("SELECT system, count(*) AS n FROM runs GROUP BY oops")
    assert "Not run yet" in demo.text("#sql-state")
    editor.press("Control+Enter")
    assert "oops" in demo.settle().text(".failure") and not demo.text("#sql-state")

    editor.evaluate("box => box.setSelectionRange(box.value.length - 4, box.value.length)")
    demo.page.click(".schema summary")
    demo.page.locator("[data-column=system]").first.click()
    demo.page.click("[data-action=query]")
    assert demo.settle().text().startswith("This query gives 4 rows of 2 columns.")
    assert {"system": "linux_default", "n": "2"} in demo.csv_rows()
    assert demo.back().page.input_value("#sql").endswith("oops")
