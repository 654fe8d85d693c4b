"""The picture and the page of `denoise --plot`."""

import base64
import json
import re
import shutil
import subprocess

import matplotlib.image
import numpy as np
import pytest
from matplotlib.colors import to_rgb

import nearmass as nm
from nearmass.plot import _page
from nearmass.plot._overview import COLORS
from nearmass.plot._survey import survey_figure

CORNER = np.array([7e5, 6e6, 0])


def chunks_of(kept, marks, reasons=1):
    points = np.vstack([kept, marks])
    codes = np.concatenate([np.zeros(len(kept)), np.broadcast_to(reasons, len(marks))]).astype("u1")
    return lambda: zip(np.array_split(points, 7), np.array_split(codes, 7), strict=True)


@pytest.fixture(scope="module")
def canopy():
    """Marks under a dense canopy, at a survey's offsets, and one far out of the frame."""
    kept = np.random.default_rng(0).random((400_000, 3)) * [500, 300, 30] + CORNER
    return kept, np.vstack([kept[:300] * [1, 1, 0.5], CORNER + np.array([250, 150, 1e6])])


def traces_of(page):
    traces = json.JSONDecoder().raw_decode(page, re.search(r'"cloud",\s*(\[)', page).start(1))[0]

    def values(trace, axis):
        return np.frombuffer(base64.b64decode(trace[axis]["bdata"]), "f4")

    return {one["name"]: np.column_stack([values(one, axis) for axis in "xyz"]) for one in traces}


def test_the_picture_shows_every_mark_and_a_section_at_its_true_scale(canopy):
    marks = canopy[1]
    figure = survey_figure(chunks_of(*canopy), list("xyz"))
    figure.draw_without_rendering()
    top, side, section = figure.axes
    for ax, axes, shown in ((top, [0, 1], marks), (side, [0, 2], marks[:-1])):
        dots = np.asarray(ax.collections[0].get_offsets())
        pixel = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1) / ax.images[0].get_size()[::-1]
        assert nm.knn(dots / pixel, 1, shown[:, axes] / pixel)[0].max() < 0.71
    assert len(side.collections[1].get_offsets()) == 1 and side.get_ylim()[1] < 1000
    assert "6,000,100" in [label.get_text() for label in top.get_yticklabels()]
    assert np.ptp(section.transData.get_matrix().diagonal()[:2]) == pytest.approx(0, abs=1e-3)


def test_a_kept_stray_shows_above_the_marks_and_a_profile_is_no_sliver():
    random = np.random.default_rng(0)
    kept = np.vstack([random.random((20_000, 2)) * [3000, 0.3], [[1500, 40]]])
    figure = survey_figure(chunks_of(kept, random.random((50_000, 2)) * [3000, 90]), ["s", "h"])
    figure.draw_without_rendering()
    (ax,) = figure.axes
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), [[1500, 40]], atol=5)
    assert ax.bbox.height > ax.bbox.width / 3


def test_the_page_has_every_mark_and_all_points_near_them(canopy):
    kept, marks = canopy
    traces = traces_of(
        _page.survey_page(chunks_of(kept, marks, np.arange(301) % 2 + 1), list("xyz"))
    )
    assert len(traces["151 alone"]) + len(traces["of those, beyond the edge"]) == 151
    np.testing.assert_allclose(traces["150 apart"] + CORNER, marks[1::2], atol=1e-4, rtol=0)
    ((name, near),) = [(name, one) for name, one in traces.items() if name.startswith("all kept")]
    distances = nm.knn(marks, 1, kept)[0]
    assert len(near) >= (distances < 0.99 * float(name.split()[3])).sum() > 100_000


def test_a_name_stays_text_in_the_page():
    page = _page.survey_page(chunks_of(np.eye(3), np.ones((1, 3))), ["<b>east", "y", "z"])
    titles = re.findall(r'"title":\{"text":("[^"]*east[^"]*")', page)
    assert [json.loads(title) for title in titles] == ["&lt;b&gt;east"]


def test_the_largest_page_is_under_30_megabytes():
    random = np.random.default_rng(0)
    kept, marks = (random.random((2 * n, 3)) for n in (_page._MOST_THINNED, _page._MOST_MARKS))
    page = _page.survey_page(chunks_of(kept, marks), list("xyz"))
    assert sum(map(len, traces_of(page).values())) == 1_200_000 and len(page.encode()) < 30e6


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_the_page_without_a_network(tmp_path):
    X = nm.datasets.torus(5000, 500, noise=0.01, random_state=0)[0]
    np.save(tmp_path / "a.npy", np.rec.fromarrays(X.T, names=["</script><b>", "y", "z"]))
    page, shot = tmp_path / "check.html", tmp_path / "shot.png"
    nm.jobs.denoise(tmp_path / "a.npy", tmp_path / "b.npy", plot=page, columns="all")
    flags = "--headless --no-sandbox --enable-unsafe-swiftshader --virtual-time-budget=5000"
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    words = ["chromium", *flags.split(), *offline, page.as_uri()]

    def browser(wish):
        return subprocess.run([*words, wish], check=True, capture_output=True, timeout=90).stdout

    buttons = re.findall(rb'<button[^>]* data-title="([^"]*)"', browser("--dump-dom"))
    assert b"Zoom" in buttons and not re.search(rb"(?i)share|cloud", b" ".join(buttons))
    browser(f"--screenshot={shot}")
    # The legend lies at the left.
    pixels = matplotlib.image.imread(shot)[:, 250:, :3]
    assert (abs(pixels - to_rgb(COLORS[3])).max(axis=2) < 0.05).sum() > 200
