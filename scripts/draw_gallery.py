"""Draws the pictures in docs/images, or in the folder that is given."""

import runpy
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

from nearmass.cli import main

ROOT = Path(__file__).parent.parent
folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs" / "images"

plt.switch_backend("Agg")
warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
for example in sorted((ROOT / "examples").glob("*.py")):
    runpy.run_path(str(example))
    plt.savefig(folder / f"{example.stem}.png", dpi=110, bbox_inches="tight")
    plt.close("all")
sys.exit(main(["demo", "-o", str(folder / "demo.png"), "--force", "--quiet"]))
