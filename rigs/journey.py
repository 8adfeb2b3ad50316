"""The README's picture: four plots from the demo's pages, each under its step and its command."""

from base64 import b64encode
from html import escape

_MEMCACHED = "campaign=simulated-demo&workload=memcached"
_LINUX = f"{_MEMCACHED}&system=linux_default&system=linux_tuned"
_WIDTH_PX, _HEIGHT_PX = 620, 400
_REDRAW = """(plot, [width, height]) => Plotly.toImage(
  {data: plot.data, layout: plot.layout}, {format: 'svg', width, height, imageDataOnly: true})"""
_STYLE = """
body { margin: 0; font: 15px 'DejaVu Sans', sans-serif; color: #1b2433 }
main { display: inline-grid; grid-template-columns: auto auto; gap: 14px; padding: 14px;
       background: #f3f5f8 }
section { background: white; border: 1px solid #dde2ea; border-radius: 10px; padding: 12px 8px 4px }
header { display: flex; align-items: center; gap: 10px; margin: 0 8px 4px; font-size: 20px }
header span { background: #0a5c97; color: white; border-radius: 50%; width: 30px; line-height: 30px;
              text-align: center; font-size: 17px }
code { margin-left: auto; font: 15px 'DejaVu Sans Mono', monospace; background: #f3f5f8;
       border-radius: 6px; padding: 4px 8px }
img { display: block }
footer { grid-column: span 2; color: #55607a; text-align: right }
"""


def _plots(tab):
    """Yield each step's title and command, and the name of its figure on the open page."""
    tracks = "track=interrupts&track=gap&track=power"
    tab.open(f"/timeline?{_MEMCACHED}&system=linux_tuned&load=100000&{tracks}")
    yield "Measure", "sweep", "tracks"
    tab.open(f"/?{_LINUX}&load=100000")
    yield "Find the best", "pareto", "fronts"
    tab.click("Why?")
    yield "See why", "explain", "waterfall"
    tab.open(f"/plan?{_MEMCACHED}&system=linux_tuned")
    yield "Deploy", "plan · apply", "day"


def journey(tab):
    tiles = []
    for number, (title, verb, figure) in enumerate(_plots(tab), 1):
        svg = tab.plot(figure).evaluate(_REDRAW, [_WIDTH_PX, _HEIGHT_PX])
        tiles.append(
            f"<section><header><span>{number}</span><b>{escape(title)}</b>"
            f"<code>jouletrace {verb}</code></header>"
            f"<img src='data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}'></section>"
        )
    page = tab.context.new_page()
    label = "<footer>Simulated data, from the demo</footer>"
    page.set_content(f"<style>{_STYLE}</style><main>{''.join(tiles)}{label}</main>")
    return page.locator("main").screenshot()
