"""The PNG and SVG buttons."""

from xml.etree import ElementTree

import pytest

from jouletrace.callbacks.pages import PAGES
from tests.outputs import png_width_and_dpi

# Draws each printed figure of the view, and names the text that is cut off or under the legend.
_MISPLACED = """async (size) => {
  const found = [];
  const names = [...document.querySelectorAll('[data-format=svg]')]
    .filter(button => button.offsetParent).map(button => button.dataset.figure);
  for (const name of names) {
    const answer = await fetch(`figure/${jouletrace.shown.name}/${name}/${size}${location.search}`);
    const { figure } = await answer.json();
    const plot = document.body.appendChild(document.createElement('div'));
    await Plotly.newPlot(plot, figure.data, figure.layout, { staticPlot: true });
    const page = plot.querySelector('svg').getBoundingClientRect();
    const texts = [...plot.querySelectorAll('text')].filter(
      text => text.textContent.trim() && !text.closest('.textpoint'));
    const boxes = texts.map(text => text.getBoundingClientRect());
    const isKey = text => text.closest('g[class^=legend]');
    texts.forEach((text, at) => {
      const a = boxes[at];
      if (!a.width) return;
      if (a.left < page.left - 1 || a.right > page.right + 1 || a.top < page.top - 1
          || a.bottom > page.bottom + 1) found.push(`${name}: cut off: ${text.textContent}`);
      if (isKey(text) && boxes.some((b, other) => other !== at && a.left < b.right - 1
          && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1))
        found.push(`${name}: overlaps: ${text.textContent}`);
    });
    const listed = figure.data.filter(trace => trace.showlegend && figure.layout.showlegend);
    if (plot.querySelectorAll('.legendpoints').length < listed.length
        || [...plot.querySelectorAll('.scrollbar')].some(bar => +bar.getAttribute('height')))
      found.push(`${name}: part of the legend is hidden`);
    if (plot.querySelector('image, canvas')) found.push(`${name}: holds a bitmap`);
    if (!texts.some(text => text.textContent === 'Simulated data')) found.push(`${name}: no label`);
    Plotly.purge(plot);
    plot.remove();
  }
  return names.length ? found : ['no figure'];
}"""


@pytest.mark.parametrize(
    "view",
    [
        *(
            f"/{page.path}?workload=memcached"
            for page in PAGES
            if page.name not in ("model", "runs")
        ),
        "/model?workload=memcached&where=load=50000",
        "/explore?workload=memcached&plot=heatmap&load=50000",
        "/explore?workload=netpipe&plot=knob&metric=energy_j&metric=interrupts",
        "/explore?workload=memcached&z=itr_us&colour=p99_us&load=50000",
    ],
)
def test_saved_figures_are_whole_labelled_vectors_at_both_widths(demo, view):
    demo.open(view)
    found = {size: demo.page.evaluate(_MISPLACED, size) for size in ("column", "page")}
    assert found == {"column": [], "page": []}


def test_the_buttons_save_at_the_chosen_width(demo):
    demo.open("/?load=100000").page.select_option("#print-size", "column")
    png = demo.download("[data-format=png]")
    assert png_width_and_dpi(png) == (3.5 * 600, 600)
    demo.page.select_option("#print-size", "page")
    svg = ElementTree.fromstring(demo.download("[data-format=svg]"))
    assert svg.get("width") == "7in"
    assert {"Simulated data", "linux_default", "Energy (J)"} <= set(svg.itertext())


def test_a_csv_that_cannot_be_made_says_why(demo):
    demo.open("/explore?workload=memcached&sla_us=1&hide_violators=true")
    demo.page.click("[data-action=csv]")
    demo.page.wait_for_function("document.querySelector('#toast').textContent")
    assert "no data to save" in demo.text("#toast")
