"""Puts the rows of `run.py --csv FILE` into docs/performance.md, and draws their chart."""

import csv
import re
import sys
from itertools import groupby
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
TITLES = {
    "main_job": "A real scan: neighbours, DTM and fits",
    "low_dimension": "Neighbours in 2-D and 3-D",
    "huge": "Ten million points",
    "held_out": "Clouds that were never tuned on",
    "small": "Small inputs and single queries",
    "high_dimension": "Neighbours in 4-D to 768-D",
    "dtm": "Distance to measure",
    "fits": "Fits, 20 passes",
    "graphs": "Radius searches and graphs",
    "cover": "Cover tree",
    "auto": "The automatic method against the best",
    "ties": "Ties and outliers against uniform points",
    "threads": "Two threads against one",
}


def is_short(row):
    return float(row["ratio"]) < float(row["target"] or 0)


def tables(rows):
    for suite, group in groupby(rows, lambda row: row["suite"]):
        yield f"\n### {TITLES[suite]}\n"
        yield "| work | ms | fastest other | ratio | aim |\n|---|--:|---|--:|--:|"
        for row in group:
            ratio = f"**{row['ratio']}**" if is_short(row) else row["ratio"]
            yield "| {cell} | {ours_ms} | {peer} | {} | {target} |".format(ratio, **row)


def chart(rows):
    rows = [row for row in rows if not row["peer"].startswith("nearmass")]
    suites = list(dict.fromkeys(row["suite"] for row in rows))
    _, ax = plt.subplots(figsize=(9, 4.4), layout="constrained")
    for short, color, marker, label in ((False, "C0", "o", "aim met"), (True, "C3", "x", "short")):
        chosen = [row for row in rows if is_short(row) == short]
        ratios, places = (
            [float(row["ratio"]) for row in chosen],
            [suites.index(row["suite"]) for row in chosen],
        )
        ax.scatter(ratios, places, c=color, marker=marker, alpha=0.7, label=label)
    ax.axvline(1, color="0.3", linewidth=1)
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100, 500]
    ax.set(xscale="log", xlabel="times as fast as the fastest peer", ylim=(len(suites) - 0.5, -0.5))
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_yticks(range(len(suites)), [TITLES[suite] for suite in suites])
    ax.grid(alpha=0.3)
    ax.legend()
    plt.savefig(DOCS / "images" / "ratios.png", dpi=110)


if __name__ == "__main__":
    rows = [
        row for name in sys.argv[1:] for row in csv.DictReader(Path(name).read_text().splitlines())
    ]
    rows.sort(key=lambda row: list(TITLES).index(row["suite"]))
    chart(rows)
    page, marker = DOCS / "performance.md", "<!-- Written by benches/report.py. -->"
    page.write_text(
        re.sub(f"(?s){marker}.*", "\n".join([marker, *tables(rows), ""]), page.read_text())
    )
