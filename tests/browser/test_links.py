"""The URL is the whole view, whichever of four workers answers."""

import shutil
from pathlib import Path

import pytest

from jouletrace.callbacks.pages import PAGES
from rigs.servers import fetch, serving
from tests.needs import run_command

# It keeps the other loads out of the Model page's comparison, which would fit each of them.
ONE_LOAD = "&where=load=50000"


def state(tab):
    figures = tab.page.locator(".figure:visible").evaluate_all(
        "all => all.map(f => f.dataset.figure)"
    )
    # A hidden control is no part of the view, and keeps whatever it last showed.
    entries = tab.page.locator(".filters [data-control]:visible input").evaluate_all(
        "all => all.map(i => [i.value, i.checked])"
    )
    return tab.text(), tab.text(".filters"), entries, [tab.traces(name) for name in figures]


def change(tab, control):
    """Give a control any other value, as a user would."""
    row = tab.control(control.name)
    if control.kind in ("select", "multi"):
        row.locator(".dash-dropdown").click()
        options = tab.page.locator(".dash-dropdown-content [role=option]")
        options.first.wait_for()
        others = options.and_(tab.page.locator("[aria-selected=false]"))
        if others.count():
            others.last.click()
        tab.settle().page.keyboard.press("Escape")
    elif control.kind == "slider":
        row.get_by_role("slider").press("ArrowRight")
    elif control.kind == "field":
        field = row.locator("input")
        text = field.input_value() or "0"
        other = f"{float(text) + 1:g}" if text.isdigit() and text != "0" else "0.001"
        field.fill("power_w<=900" if control.name == "sla" else other)
        field.press("Enter")
    else:
        row.locator(
            "label:not(:has(:checked))" if control.kind == "radio" else "label"
        ).last.click()
    tab.settle()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_control_survives_a_copy_into_a_fresh_browser(demo, other_user, page):
    demo.open(
        f"/{page.path}?workload=memcached&load=50000{ONE_LOAD if page.name == 'model' else ''}"
    )
    # The first controls reshape the others, so they go last. Two would reset them all.
    controls = [c for c in reversed(page.controls) if c.name not in ("campaign", "workload")]
    changed = []
    with demo.passing_through():
        for control in controls:
            if demo.control(control.name).is_visible():
                change(demo, control)
                changed += [control.name] if control.name in demo.parameters else []
    assert len(changed) >= len(page.controls) / 4
    assert state(other_user.open(demo.page.url)) == state(demo)


def test_back_and_forward_walk_the_views(demo):
    demo.open("/?load=100000")
    states = [state(demo)]
    for step in (lambda: demo.choose("per", "Runs"), lambda: demo.choose("workload", "nodejs")):
        states.append(state(step()))
    assert "load" not in demo.parameters and demo.parameters["loop"] == ["closed"]
    assert [state(demo.back()), state(demo.back())] == states[1::-1]
    demo.page.go_forward()
    assert state(demo.settle()) == states[1]


def test_a_drag_adds_one_history_entry_and_its_zoom_is_in_the_link(demo, other_user):
    demo.open("/?load=100000")
    entries, box = demo.page.evaluate("history.length"), demo.plot("fronts").bounding_box()
    demo.drag((box["x"] + 150, box["y"] + 150), (box["x"] + 450, box["y"] + 350))
    assert demo.page.evaluate("history.length") == entries + 1
    limits = "plot => plot._fullLayout.xaxis.range"
    zoomed = demo.plot("fronts").evaluate(limits)
    demo.choose("per", "Runs")
    assert other_user.open(demo.page.url).plot("fronts").evaluate(limits) == zoomed
    assert demo.click("Reset zoom").plot("fronts").evaluate(limits)[1] > zoomed[1]


def test_the_copied_link_and_the_export_agree_with_the_address_at_once(demo):
    demo.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab = demo.open("/?load=100000")
    tab.control("sla_us").locator("input").fill("120")
    rows = tab.csv_rows()
    assert {(float(r["p99_us"]) <= 120, r["within_sla"]) for r in rows} == {
        (True, "true"),
        (False, "false"),
    }
    assert {row["origin"] for row in rows} == {"simulated"}
    tab.control("sla_us").locator("input").fill("0.13 ms")
    with tab.page.expect_request("**/figure/**") as asked:
        tab.download("[data-format=svg]")
    assert asked.value.url.partition("?")[2] == tab.page.url.partition("?")[2]
    assert tab.control("sla_us").locator("input").input_value() == "130"
    tab.control("sla_us").locator("input").fill("140")
    tab.page.click("[data-action=copy]")
    assert "sla_us=140" in tab.page.evaluate("navigator.clipboard.readText()")
    assert tab.settle().page.evaluate("navigator.clipboard.readText()") == tab.page.url
    assert tab.parameters.keys() >= {"campaign", "workload", "cost", "baseline"}


def test_a_stale_parameter_is_named_and_the_rest_opens(demo):
    demo.open("/?workload=netpipe&load=8192&system=bsd&sla=1&zoom=far")
    assert demo.text().startswith("At 8 KB")
    for named in ("system=bsd", "sla=1", "zoom=far"):
        assert f"Ignored {named}" in demo.text(".notices")


def test_fifty_page_switches_keep_the_filters_and_leave_no_blank_chart(demo):
    demo.open("/?workload=netpipe&load=8192&where=load=8192")
    first = state(demo)
    for switch in range(1, 51):
        page = PAGES[switch % len(PAGES)]
        demo.page.click(f".bar nav a[data-path='{page.path}']")
        # Some switches interrupt the one before.
        if switch % 7 < 2:
            demo.settle()
            # A closed loop has no load to plan for, and the page says so.
            shown = ".empty" if page.name == "plan" else ".figure:visible .trace, .ag-row"
            assert demo.page.locator(shown).count(), page.name
            assert demo.parameters["load"] == ["8192"]
    assert state(demo.click("Fronts")) == first


def test_two_users_never_affect_each_other(demo, other_user):
    first = state(demo.open("/?workload=nodejs"))
    other_user.open("/?workload=nodejs").choose("per", "Runs").choose("system", "linux_tuned")
    assert state(demo.choose("log", "Log axes").back()) == first


def test_callback_ids_are_the_same_in_every_process(demo_server, tmp_path):
    with serving(tmp_path, workers=1) as other:
        assert (
            fetch(other + "/_dash-dependencies").read()
            == fetch(demo_server + "/_dash-dependencies").read()
        )


def test_every_worker_sees_changes_to_the_store_and_none_to_the_cache(
    new_tab, tmp_path, monkeypatch
):
    def add(energy_j):
        table = tmp_path / "runs.csv"
        table.write_text(
            f"run_id,system,itr_us,dvfs_ghz,time_s,energy_j\nr{energy_j},a,{energy_j},2,1,{energy_j}\n"
        )
        run_command("import", table, "--store", tmp_path / "store")

    def answers():
        # Requests on new connections spread over the workers.
        tables = {fetch(address + "/export/pareto.csv").read().count(b"\n") - 1 for _ in range(16)}
        return tables, tab.open("/").text("h1").split(": ")[1]

    add(50)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(tmp_path / "store") as address:
        tab = new_tab(address)
        assert answers() == ({1}, "50 J in 1 s.")
        add(40)
        assert answers() == ({2}, "40 J in 1 s.")
        (cache,) = Path(tmp_path).glob("jouletrace-cache-*")
        assert any(cache.iterdir())
        shutil.rmtree(cache)
        assert answers() == ({2}, "40 J in 1 s.")
        run_command("store", "remove", "r40", "--store", tmp_path / "store")
        assert answers() == ({1}, "50 J in 1 s.")


def test_a_late_answer_for_the_page_before_does_not_stay_on_screen(demo):
    first = state(demo.open("/?workload=nodejs"))
    demo.page.evaluate(
        """() => {
          const send = window.fetch;
          window.fetch = (url, options) => /"id":"request".*"path":"runs"/.test(options?.body)
            ? send(url, options).then(answer => new Promise(done => {
                window.deliver = () => done(answer); }))
            : send(url, options);
        }"""
    )
    demo.page.click(".bar nav a[data-path='runs']")
    demo.page.wait_for_function("Boolean(window.deliver)")
    demo.click("Fronts").page.evaluate("deliver()")
    demo.page.wait_for_timeout(500)
    assert state(demo.settle()) == first


def test_a_reply_never_overwrites_typing_and_escape_closes_one_thing(demo):
    demo.open("/timeline?from_s=0.001&to_s=0.002")
    start, stop = (demo.control(name).locator("input") for name in ("from_s", "to_s"))
    start.fill("0.003")
    stop.select_text()
    demo.settle().page.keyboard.type("0.004")
    demo.page.evaluate("jouletrace.askAgain()")
    demo.settle().page.keyboard.type("5\n")
    assert [demo.settle().parameters[name] for name in ("from_s", "to_s")] == [
        ["0.003"],
        ["0.0045"],
    ]
    assert "Ignored" not in demo.text(".notices")

    demo.page.evaluate("run => jouletrace.go('runs?run=' + run)", demo.parameters["run"][0])
    demo.settle().control("status").locator(".dash-dropdown").click()
    demo.page.locator(".dash-dropdown-content").wait_for()
    for drawers in (1, 0):
        demo.page.keyboard.press("Escape")
        assert demo.settle().page.locator(".drawer").count() == drawers


def test_an_open_page_follows_the_store_and_outlives_failures(new_tab, tmp_path):
    def add(campaign, *energies_j):
        rows = [f"a,{joules},2,1,{joules}" for joules in energies_j]
        table = tmp_path / f"{energies_j[0]}.csv"
        table.write_text("\n".join(["system,itr_us,dvfs_ghz,time_s,energy_j", *rows, ""]))
        run_command("import", table, "--campaign", campaign, "--store", tmp_path / "store")

    def shows(words):
        tab.page.locator(".headline", has_text=words).wait_for()
        tab.settle()

    with serving(tmp_path / "store", workers=2) as address:
        tab = new_tab(address).open("/")
        tab.page.click("[data-action=csv]")
        tab.page.locator("#toast", has_text="no runs yet").wait_for()
        add("small", 50)
        shows("50 J")
        add("large", 10, 20, 30)
        add("small", 40)
        assert {row["energy_j"] for row in tab.csv_rows()} == {"40", "50"}
        assert "40 J" in tab.text() and tab.parameters["campaign"] == ["small"]

        tab.page.route("**/_dash-update-component*", lambda route: route.fulfill(status=500))
        tab.page.evaluate("jouletrace.change({campaign: 'large'})")
        assert "error 500" in tab.text("body.stale #connection") and "40 J" in tab.text()
        tab.page.unroute("**/_dash-update-component*")
        shows("10 J")

        tab.context.set_offline(True)
        tab.page.click(".bar nav a[data-path=runs]")
        assert "offline" in tab.text("body.stale #connection")
        tab.context.set_offline(False)
        shows("3 runs")
        assert not tab.page.locator("#connection, body.stale").count()
        # The browser logs each of the failures above.
        tab.faults.clear()
