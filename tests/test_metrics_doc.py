from loaders.resources import ROOT
from models.metrics import CATALOGUE


def test_the_manual_lists_the_catalogue():
    rows = [f"| `{m.name}` | {m.title} | {m.meaning} |" for m in CATALOGUE.values()]
    assert "\n".join(rows) in (ROOT / "docs/metrics.md").read_text()
