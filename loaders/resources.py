"""Files that ship with jouletrace, in a checkout and in the wheel alike."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "data"
ASSETS = ROOT / "assets"
