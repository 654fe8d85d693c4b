"""PDAL as a second reader of what we write. These tests skip where it is not on the path."""

import json
import shlex
import shutil
import subprocess

import laspy
import numpy as np
import pytest
from pypcd4 import PointCloud

from making import ground, las_of, saved
from nearmass import io, jobs
from support import ROOT, data_file

pytestmark = pytest.mark.skipif(not shutil.which("pdal"), reason="PDAL is not installed")

SURVEYS = [
    "autzen_110k.laz",
    "forest_217k.laz",
    "ign_artefacts_37k.laz",
    "lone_star_519k.copc.laz",
    "village_249k.laz",
]
OTHERS = [
    "lidar_sweep.ply",
    "room_scan.pcd",
    "stereo_scene_organised.pcd",
    "street_scan.csv",
    "torus_1307.off",
]
TOO_FINE_FOR_LAS = ["street_scan.csv"]


def report(path):
    words = ["pdal", "info", "--metadata", "--stats", "--dimensions", "X", str(path)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", SURVEYS + OTHERS)
@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd"])
def test_pdal_finds_the_points_and_the_system(tmp_path, name, suffix):
    source, target = io.read(path := data_file(name)), tmp_path / f"a{suffix}"
    keep = np.isfinite(source.points).all(axis=1) & (np.arange(len(source.points)) % 20 == 0)
    if suffix in (".las", ".laz") and name in TOO_FINE_FOR_LAS:
        with pytest.raises(ValueError, match="lose digits"):
            source.write(target, keep=keep)
        return
    source.write(target, {"outlier_score": source.points[:, 0]}, keep=keep)
    if name.endswith(".pcd") and suffix == ".pcd":
        # They are compressed and stay so, which PDAL reads no more than it does the input.
        x, expected = PointCloud.from_path(target).pc_data["x"], source.points[keep, 0]
        np.testing.assert_array_equal(x, expected)
        return
    found = report(target)
    (x,), expected = found["stats"]["statistic"], source.points[keep, 0]
    np.testing.assert_allclose(
        [x["count"], x["average"]], [len(expected), expected.mean()], 1e-6, 1e-6
    )
    if name in SURVEYS and suffix in (".las", ".laz"):
        assert found["metadata"]["srs"] == report(path)["metadata"]["srs"]


@pytest.mark.parametrize("suffix", [".csv", ".pcd", ".ply", ".copc.laz"])
def test_pdal_finds_a_column_that_we_add_to_its_own_file(tmp_path, suffix):
    path, points = tmp_path / f"a{suffix}", ground()
    subprocess.run(
        ["pdal", "translate", saved(las_of(points), tmp_path / "a.las"), path], check=True
    )
    source = io.read(path)
    source.write(
        target := tmp_path / f"out_{source.source.output_name}", {"weight": np.full(300, 2.5)}
    )
    done = subprocess.run(["pdal", "info", "-p", "0", target], capture_output=True, check=True)
    point = json.loads(done.stdout)["points"]["point"]
    assert {name.lower(): value for name, value in point.items()}["weight"] == 2.5


@pytest.mark.parametrize(("point_format", "version"), [(1, "1.2"), (6, "1.4")])
def test_the_guides_recipes_keep_our_columns(tmp_path, point_format, version):
    before, after = ground()[:-5:2], ground()[1:-5:2]
    after[:100, 2] += 3
    scans = [
        saved(las_of(one, point_format, version), tmp_path / f"{len(one)}.laz")
        for one in (before, after)
    ]
    summary = jobs.compare(*scans, tmp_path / "change.laz")
    guide = (ROOT / "docs" / "guides.md").read_text(encoding="utf-8")
    for line in guide.splitlines():
        if line.startswith("pdal "):
            subprocess.run(shlex.split(line), cwd=tmp_path, check=True)
    changed, published = (
        laspy.read(tmp_path / name) for name in ("changed.laz", "change.copc.laz")
    )
    assert len(changed) == summary["rose"] + summary["fell"] >= 50 and changed.changed.all()
    distances = laspy.read(tmp_path / "change.laz").distance
    np.testing.assert_array_equal(np.sort(published.distance), np.sort(distances))
