"""What happens on a first day with the product: other programs' tables, and slips of the hand."""

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest

import nearmass as nm


def ground(n=3000):
    """A 60 m square of rough ground. The last five points float above it."""
    points = np.random.default_rng(0).uniform([0, 0, 100], [60, 60, 100.3], (n, 3))
    points[-5:, 2] += [20, 30, 40, 50, 60]
    return points.round(3)


def table(path, points, **columns):
    pd.DataFrame(dict(zip("xyz", points.T, strict=True)) | columns).to_csv(path, index=False)
    return path


def test_a_missing_value_of_pandas_is_a_missing_coordinate():
    points = ground()
    frame = pd.DataFrame(points).astype("Float64")
    frame.iloc[3, 1], points[3, 1] = pd.NA, np.nan
    np.testing.assert_array_equal(nm.outlier_scores(frame), nm.outlier_scores(points))
    with pytest.raises(ValueError, match="row 3"):
        nm.kpdtm(frame)


@pytest.mark.parametrize("spelled", [str, str.lower, str.upper])
def test_columns_as_pdal_names_them_reach_the_fields_of_las(tmp_path, spelled):
    """Beside the field, an extra `Classification` hides the marks from PDAL."""
    values = {"Classification": 2.0, "GpsTime": 0.5, "Red": 1, "Green": 2, "Blue": 3}
    values |= {"ReturnNumber": 2, "Intensity": -0.25}
    source = table(tmp_path / "a.csv", ground(), **{spelled(n): v for n, v in values.items()})
    nm.jobs.denoise(source, tmp_path / "a.las")
    las = laspy.read(tmp_path / "a.las")
    assert np.array_equal(las.classification, np.repeat([2, 7], [2995, 5]))
    assert (las.gps_time[0], las.blue[0], las.return_number[0]) == (0.5, 3 * 257, 2)
    extra = {name: las[name][-1] for name in las.point_format.extra_dimension_names}
    assert extra == {f"original_{spelled('Intensity')}": -0.25, "original_class": 2}


def in_degrees(points):
    return points / [80_206, 111_112, 1] + [-123, 44, 0]


def las_in_degrees(path):
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.scales, las.header.offsets = [1e-8, 1e-8, 0.001], [-123, 44, 0]
    las.header.add_crs(pyproj.CRS.from_epsg(4326))
    las.x, las.y, las.z = in_degrees(ground()).T
    las.write(path)
    return path


def test_point_numbers_are_not_taken_for_x(tmp_path):
    numbers = np.delete(np.arange(1001, 4003), [7, 500])
    np.savetxt(tmp_path / "a.xyz", np.column_stack([numbers, ground()]), "%d %.3f %.3f %.3f")
    with pytest.raises(ValueError, match=r"number the points.*--columns"):
        nm.io.read(tmp_path / "a.xyz")
    assert nm.jobs.denoise(tmp_path / "a.xyz", tmp_path / "b.xyz", columns=[1, 2, 3])["marked"] == 5


@pytest.mark.parametrize("lines", [1, 3])
def test_a_grid_is_not_taken_for_point_numbers(tmp_path, lines):
    y, x = np.indices((lines, 50)).reshape(2, -1)
    np.savetxt(tmp_path / "a.xyz", np.column_stack([x, y, np.sin(x), x]))
    assert np.array_equal(nm.io.read(tmp_path / "a.xyz").points[:, 0], x)


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
@pytest.mark.parametrize(("job", "output"), [("denoise", "b.csv"), ("fit", "b.npz")])
def test_degrees_without_a_system_are_refused(tmp_path, order, job, output):
    source = table(tmp_path / "a.csv", in_degrees(ground())[:, order])
    with pytest.raises(ValueError, match=r"a\.csv seems to hold degrees"):
        getattr(nm.jobs, job)(source, tmp_path / output)
    assert list(tmp_path.iterdir()) == [source]


def test_a_mast_is_not_taken_for_degrees(tmp_path):
    mast = np.random.default_rng(0).uniform([20, 40, 0], [20.2, 40.2, 30], (2000, 3))
    assert nm.jobs.denoise(table(tmp_path / "a.csv", mast), tmp_path / "b.csv")["marked"] == 0


@pytest.mark.parametrize("columns", [None, ["x", "y"]])
def test_a_model_of_a_survey_in_degrees_knows_it_also_when_loaded(tmp_path, columns):
    source, model = las_in_degrees(tmp_path / "a.las"), tmp_path / "a.npz"
    nm.jobs.fit(source, model, k=50, columns=columns)
    assert nm.jobs.score(model, source, tmp_path / "b.las", columns=columns)["marked"] <= 5
    assert nm.jobs.score(nm.load(model), source, tmp_path / "c.las", columns=columns)["marked"] <= 5


def test_a_percentage_is_not_taken_for_a_count(tmp_path):
    source = table(tmp_path / "a.csv", ground(10_000))
    before = source.read_bytes()
    with pytest.raises(ValueError, match=r"for 98% give 0\.98"):
        nm.jobs.denoise(source, source, keep=98, drop=True, overwrite=True)
    assert source.read_bytes() == before


def test_files_and_folders_are_not_confused(tmp_path):
    tiles = [table(tmp_path / name, ground()) for name in ("a.csv", "b.csv")]
    with pytest.raises(ValueError, match="not merged"):
        nm.jobs.denoise(tiles, tmp_path / "both.csv")
    with pytest.raises(IsADirectoryError, match="name its files"):
        nm.jobs.denoise(tmp_path, tmp_path / "out")
    assert sorted(tmp_path.iterdir()) == tiles


@pytest.mark.parametrize("seed", range(100, 112))
def test_a_few_strays_are_no_part_of_a_small_shape(seed):
    random = np.random.default_rng(seed)
    circle, _ = nm.datasets.circle(1000, 0, 0.02, random)
    X = np.vstack([circle, random.uniform(-1.3, 1.3, (100, 2))])
    assert nm.kpdtm(X, random_state=0).persistence().betti_numbers() == (1, 1)
