"""Change between scans, normals on scan lines, and what a model remembers of its survey."""

import json
import pickle

import laspy
import numpy as np
import pyproj
import pytest
import trimesh

import nearmass as nm
from nearmass import jobs
from nearmass.cli import main
from nearmass.jobs import _placing

OREGON = np.array([500_000, 4_900_000, 0])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hills(count, seed, size=50):
    random = np.random.default_rng(seed)
    places = random.uniform(0, size, (count, 2))
    return np.c_[places, 100 + np.sin(places[:, 0] / 8) + random.normal(0, 0.01, count)]


def tile(path, points, system="EPSG:26910", per_metre=1.0):
    """Points in metres from a place in Oregon, stored in any coordinate system."""
    crs = pyproj.CRS(system)
    plane = crs.sub_crs_list[0] if crs.is_compound else crs
    x, y = pyproj.Transformer.from_crs(26910, plane, always_xy=True).transform(
        *(points + OREGON).T[:2]
    )
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = np.array([1e-9, 1e-9, 1e-4] if crs.is_geographic else [1e-4] * 3)
    header.offsets = np.array([x[0], y[0], 0])
    header.add_crs(crs)
    las = laspy.LasData(header)
    las.x, las.y, las.z = x, y, points[:, 2] * per_metre
    las.write(path)
    return path


def rings():
    """Level ground as a spinning scanner sees it, and which points are near it."""
    down, around = np.meshgrid(np.radians(np.linspace(6, 30, 16)), np.arange(1500) * np.pi / 750)
    down, around = down.ravel(), around.ravel()
    ranges = 1.8 / np.sin(down) + np.random.default_rng(0).normal(0, 0.015, len(down))
    rays = np.c_[np.cos(down) * np.cos(around), np.cos(down) * np.sin(around), -np.sin(down)]
    return ranges[:, None] * rays, ranges < 11


@pytest.mark.parametrize("rise", [0.2, -0.2, 3.0])
def test_a_change_is_signed_and_nothing_else_changes(rise):
    before, after = hills(20_000, 0), hills(20_000, 1)
    radii = np.hypot(after[:, 0] - 25, after[:, 1] - 25)
    after[radii < 8, 2] += rise
    change, along_normal = (
        nm.compare(before, after),
        rise / np.hypot(1, np.cos(after[:, 0] / 8) / 8),
    )
    assert np.abs(change.distance - along_normal)[radii < 7].mean() < 0.03
    assert change.changed[radii < 7].all() and change.changed[radii > 9].mean() < 0.01
    np.testing.assert_array_equal(change.changed, abs(change.distance) > change.detection_level)


@pytest.mark.parametrize(("earlier", "later"), [(3000, 40_000), (40_000, 3000)])
def test_another_density_is_no_change(earlier, later):
    assert nm.compare(hills(earlier, 0), hills(later, 1)).changed.mean() < 0.05


def lines(seed):
    """Level ground in scan lines, as a van takes them."""
    places = np.indices((1000, 24)).reshape(2, -1).T * [0.02, 0.5] + [0, 0.2 * seed]
    return np.c_[places, 0 * places[:, 0]] + np.random.default_rng(seed).normal(
        0, 0.01, (24_000, 3)
    )


def test_scan_lines_are_compared_as_a_surface():
    assert nm.compare(lines(0), lines(1)).changed.mean() < 0.03
    change = nm.compare(lines(0), lines(1) + np.array([0, 0, 0.3]))
    assert (abs(change.distance - 0.3) < 0.03).mean() > 0.9 and change.changed.mean() > 0.9


def test_noise_in_the_earlier_scan_is_ignored():
    before, after = hills(20_000, 0), hills(20_000, 1) + np.array([0, 0, 6])
    noisy = np.vstack([before, after[::400]])
    np.testing.assert_array_equal(
        nm.compare(noisy, after).distance, nm.compare(before, after).distance
    )


def test_ground_that_rises_under_a_tree_is_measured_from_the_ground():
    crown = np.random.default_rng(2).uniform([20, 20, 103], [30, 30, 107], (6000, 3))
    ground = hills(20_000, 1) + np.array([0, 0, 2])
    change = nm.compare(np.vstack([hills(20_000, 0), crown]), ground)
    is_below = (abs(ground[:, :2] - 25) < 4).all(axis=1)
    assert (abs(change.distance[is_below] - 2) < 0.1).mean() > 0.75


def test_unseen_ground_and_missing_rows_have_no_distance():
    before, after = hills(10_000, 0), hills(10_000, 1)
    after[0] = np.nan
    change = nm.compare(before[before[:, 1] < 25], after)
    is_unseen = ~(after[:, 1] < 29)
    assert np.isnan(change.distance[is_unseen]).all() and not change.changed[is_unseen].any()
    assert np.isfinite(change.distance[after[:, 1] < 25]).mean() > 0.99


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        (hills(500, 0) + np.array([900, 0, 0]), "do not overlap"),
        (hills(500, 0) + np.array([50, 0, 0]), "do not overlap"),
        (hills(500, 0)[:, :2], "earlier scan must have 3 coordinates"),
        (hills(5, 0), "earlier scan needs 12 points"),
        (np.ones((50, 3)), "12 distinct points"),
    ],
)
def test_scans_that_cannot_be_compared_are_refused(before, cause):
    with pytest.raises(ValueError, match=cause):
        nm.compare(before, hills(500, 1))


@pytest.mark.parametrize("system", [("EPSG:26910", 1), ("EPSG:2992", 1 / 0.3048), ("EPSG:4269", 1)])
def test_files_in_any_unit_give_metres_and_upward_normals(system, capsys):
    before, after = hills(5000, 0), hills(5000, 1) - np.array([0, 0, 0.5])
    files = tile("a.las", before, *system), tile("b.las", after, *system)
    assert main(["compare", *files, "-o", "c.laz", "--plot", "c.png", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["fell"] > 4950 and summary["rose"] == 0
    assert np.nanmedian(laspy.read("c.laz").distance) == pytest.approx(-0.5, abs=0.01)
    assert main(["features", "a.las", "-o", "d.las", "--quiet"]) == 0
    written = laspy.read("d.las")
    normals = np.c_[written.nx, written.ny, written.nz]
    assert np.median(abs(normals - nm.local_geometry(before).normals)) < 0.005


def test_scans_in_two_systems_are_refused_with_both_names():
    files = tile("a.las", hills(500, 0)), tile("b.las", hills(500, 1), "EPSG:2992")
    with pytest.raises(ValueError, match=r"Oregon.*UTM zone 10N"):
        jobs.compare(*files, "c.las")
    with pytest.raises(ValueError, match="would replace its own input"):
        jobs.compare("a.las", "a.las", "a.las", overwrite=True)


def test_parts_give_the_same_bits(monkeypatch):
    before, after = hills(9000, 0), hills(12_000, 1) + np.array([0, 0, 2])
    before[::5, 2] += np.random.default_rng(0).uniform(3, 5, 1800)
    before, after = (
        np.vstack([one, lines(n)[::2] + np.array([50, 0, 100])])
        for n, one in enumerate([before, after])
    )
    after[::700], sweep = np.nan, rings()[0]
    sweep[::300] = np.nan
    for name, points in {"a": before, "b": after, "s": sweep}.items():
        np.save(f"{name}.npy", points)
    for name, value in {"_ALWAYS_FITS": 0, "_PROCESS_BYTES": 0, "_PLANS_SHARE": 1000}.items():
        monkeypatch.setattr(_placing, name, value)
    for memory in ("1GB", "0.8MB"):
        jobs.compare("a.npy", "b.npy", f"c{memory}.npy", memory=memory)
        jobs.features("s.npy", f"f{memory}.npy", memory=memory)
    for job in "cf":
        assert np.load(f"{job}1GB.npy").tobytes() == np.load(f"{job}0.8MB.npy").tobytes()
    np.testing.assert_array_equal(
        np.load("c1GB.npy")[:, 3], nm.compare(before, after).distance.astype("f4")
    )
    is_there = np.isfinite(sweep[:, 0])
    heights = np.load("f1GB.npy")[:, 5]
    np.testing.assert_array_equal(
        heights[is_there], nm.local_geometry(sweep[is_there]).normals[:, 2].astype("f4")
    )
    assert np.isnan(heights[~is_there]).all()


def test_a_scan_line_is_widened_and_a_wire_is_not():
    points, is_near = rings()
    upright = [nm.local_geometry(points, q).normals[is_near, 2] > 0.996 for q in ("auto", 20)]
    assert upright[0].mean() > 0.9 and upright[1].mean() < 0.2
    along = np.arange(0, 50, 0.03)
    wires = np.vstack([np.c_[along, 0 * along + y, 0 * along + 104] for y in (15, 35)])
    assert (
        nm.local_geometry(np.vstack([wires, hills(50_000, 0)])).linearity[: len(wires)] > 0.9
    ).mean() > 0.97


@pytest.mark.parametrize("system", ["EPSG:26910", "EPSG:4269"])
def test_a_model_keeps_its_system_wherever_it_is_stored(system):
    jobs.fit(tile("a.las", hills(3000, 0), system), "m.npz", random_state=0)
    pickle.loads(pickle.dumps(nm.load("m.npz"))).save("again.npz")
    model = nm.load("again.npz")
    assert model.system.crs.to_epsg() == int(system[5:]) and model.in_metres == ("4269" in system)
    assert jobs.score(model, tile("b.las", hills(3000, 1), system), "c.las")["share_marked"] < 0.05
    with pytest.raises(ValueError, match=r"Oregon.*the model is NAD83"):
        jobs.score("again.npz", tile("feet.las", hills(300, 1), "EPSG:2992"), "d.las")


def test_a_model_without_a_system_is_not_scored_in_another_unit():
    model = nm.kpdtm(hills(3000, 0) + OREGON, random_state=0)
    assert jobs.score(model, tile("a.las", hills(3000, 1)), "b.las")["share_marked"] < 0.05
    with pytest.raises(ValueError, match=r"Oregon.*fits none of its points"):
        jobs.score(model, tile("feet.las", hills(300, 1), "EPSG:2992"), "c.las")


def test_each_piece_has_a_limit_of_its_own(fit):
    far = np.c_[np.random.default_rng(2).uniform(100, 500, (300, 2)), np.full(300, 100)]
    X = np.vstack([hills(30_000, 0), far])
    model, fresh = fit(X, random_state=0), hills(3000, 1)
    assert (
        model.predict(X)[model.labels >= 0] >= 0
    ).all() and model.limits.max() == model.threshold
    assert (model.predict(fresh) < 0).mean() < 0.01
    assert (model.predict(fresh + np.array([0, 0, 7])) < 0).mean() > 0.95
    model.save_mesh("m.ply")
    vertices = trimesh.load("m.ply", process=False).vertices
    assert np.quantile(abs(vertices[(vertices[:, :2] < 50).all(axis=1), 2] - 100), 0.9) < 4
    assert fit(X, k=20, keep=0.99, random_state=0).limits is None
