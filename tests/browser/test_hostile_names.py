from rigs.servers import serving
from tests.hostile import write_table
from tests.needs import run_command

PATHS = (
    "/",
    "/explore",
    "/explore?plot=heatmap",
    "/explore?plot=knob",
    "/explore?plot=parallel",
    "/explore?plot=variance",
    "/model",
    "/tune",
    "/query",
    "/runs",
)
# No figure of these shows a name.
UNLABELLED = ("/tune", "/runs")


def test_names_stay_text_on_every_page(new_tab, tmp_path):
    run_command("import", write_table(tmp_path), "--store", tmp_path / "store")
    with serving(tmp_path / "store", workers=1) as address:
        tab = new_tab(address)
        for path in PATHS:
            main = tab.open(path).page.locator("main")
            main.get_by_text("<img src=z><b>x</b> %{y} $a$").first.wait_for(state="attached")
            assert main.locator("img, .empty").count() == 0, path
            assert path != "/" or "<img src=z><b>x</b> %{y} $a$" in tab.text()
            # Markup that plotly had obeyed would be missing from its labels.
            labels = main.locator(".js-plotly-plot text").all_text_contents()
            named = [label for label in labels if "<img src=z>" in label]
            assert all("<b>x</b>" in label for label in named), path
            assert bool(named) == (path not in UNLABELLED), path
