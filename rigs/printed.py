"""Draw printed figures in a browser, and find the text that a reader could not read."""

from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

# A line's box is taller than its ink, by about a fifth of the font's size above and below.
_INSPECT = """async (json) => {
  const [figure, KEY] = [JSON.parse(json), 'text[class^=legend]'];
  document.querySelectorAll('.js-plotly-plot').forEach(old => { Plotly.purge(old); old.remove(); });
  const plot = document.body.appendChild(document.createElement('div'));
  plot.style = `width: ${figure.layout.width}px; height: ${figure.layout.height}px`;
  await Plotly.newPlot(plot, figure.data, figure.layout, { staticPlot: true });
  const page = plot.querySelector('svg').getBoundingClientRect();
  const inked = (line) => {
    const { left, right, top, bottom } = line.getBoundingClientRect();
    const { a, b } = line.getScreenCTM();
    const slack = parseFloat(getComputedStyle(line).fontSize) * 0.15;
    const [x, y] = Math.abs(b) > Math.abs(a) ? [slack, 0.3] : [0.3, slack];
    return { left: left + x, right: right - x, top: top + y, bottom: bottom - y, line };
  };
  const isShown = text => text.textContent.trim() && text.getBoundingClientRect().width
    && getComputedStyle(text).opacity !== '0';
  const texts = [...plot.querySelectorAll('text')].filter(isShown);
  const boxes = texts.flatMap(text => {
    const lines = [...text.querySelectorAll('tspan.line')].filter(isShown);
    return (lines.length ? lines : [text]).map(line => ({ ...inked(line), text }));
  });
  const touch = (a, b) => a.left < b.right && b.left < a.right
    && a.top < b.bottom && b.top < a.bottom;
  const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top
    && a.bottom <= b.bottom;
  const panels = Object.values(plot._fullLayout._plots).map(({ xaxis: x, yaxis: y }) => ({
    left: page.left + x._offset, right: page.left + x._offset + x._length, isFramed: y.visible,
    top: page.top + y._offset, bottom: page.top + y._offset + y._length }));
  const keys = [...plot.querySelectorAll('.legendpoints path, .legendlines path')]
    .map(key => key.getBoundingClientRect());
  const faults = [];
  boxes.forEach((box, at) => {
    const words = box.line.textContent;
    if (!inside(box, page)) faults.push(`cut off: ${words}`);
    const isClipped = box.text.closest('.plot[clip-path], .overplot > [clip-path]');
    if (isClipped && !panels.some(panel => inside(box, panel))) faults.push(`clipped: ${words}`);
    // A point's label may overhang on the right, where there is no axis.
    const crosses = panel => touch(box, panel) && !inside(box, { ...panel, right: page.right });
    if (panels.some(panel => panel.isFramed && crosses(panel)) && !box.text.closest('.textpoint'))
      faults.push(`over a panel's edge: ${words}`);
    if (keys.some(key => touch(box, key))) faults.push(`over a key: ${words}`);
    for (const other of boxes.slice(0, at)) {
      if (other.text !== box.text && touch(box, other))
        faults.push(`overprinted: ${other.line.textContent} and ${words}`);
    }
  });
  const listed = figure.data.filter(trace => trace.showlegend && figure.layout.showlegend);
  if (plot.querySelectorAll(KEY).length < listed.length
      || [...plot.querySelectorAll('.scrollbar')].some(bar => +bar.getAttribute('height')))
    faults.push('part of the legend is hidden');
  if (plot.querySelector('image, canvas')) faults.push('holds a bitmap');
  const named = boxes.filter(box => box.text.matches(KEY));
  const spoken = text => [...text.querySelectorAll('tspan.line')].map(line => line.textContent);
  return {
    faults,
    texts: texts.map(text => spoken(text).join(' ') || text.textContent),
    legend_share: (page.bottom - Math.min(page.bottom, ...named.map(box => box.top))) / page.height,
  };
}"""


class Proofreader:
    """One blank page with plotly.js, in which any number of figures are drawn in turn."""

    def __init__(self, browser):
        self.page = browser.new_page(viewport={"width": 900, "height": 1000})
        self.page.add_script_tag(content=get_plotlyjs())

    def read(self, figure):
        """Give the `faults`, the `texts`, and the share of the height that the legend takes."""
        return self.page.evaluate(_INSPECT, to_json_plotly(figure))

    def screenshot(self, **options):
        return self.page.locator(".js-plotly-plot").screenshot(**options)
