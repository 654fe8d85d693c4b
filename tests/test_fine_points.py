"""Limits, ties and rare branches, in which a small slip would change only a few results."""

import csv
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trimesh

import nearmass as nm
from making import copied, ground, las_of, patched, refusal, saved
from support import uniform


def test_a_sparse_layer_around_a_dense_patch_does_not_fill_space_and_stays():
    random = np.random.default_rng(0)
    patch = random.uniform([15, 15, 0], [25, 25, 1], (10_000, 3))
    layer = random.uniform(0, [40, 40, 1], (2000, 3))
    assert nm.outliers(np.vstack([layer, patch]))[:2000].mean() < 0.01


@pytest.mark.parametrize("d", [3, 4])
def test_rounding_makes_no_eigenvalue_negative(d):
    tilted_plane = uniform(300, 2) @ uniform(2, d, seed=1)
    least = nm.local_geometry(tilted_plane).eigenvalues[:, -1]
    assert ((least >= 0) & (least < 1e-15)).all()


def test_a_fit_stops_three_passes_after_its_last_gain(fit):
    X = uniform(3000, 4)
    options = {"q": 50, "keep": 1.0, "init": X[:8]}
    passes = fit(X, **options).n_iter
    costs = np.array([fit(X, max_iter=count, **options).cost for count in range(1, passes + 1)])
    # The cost of ellipsoids is a sum of logarithms, one for each axis.
    levels = np.log(costs) if fit is nm.kpdtm else costs / X.shape[1]
    gains = [1]
    for later in range(2, passes):
        if levels[later] < levels[gains[-1]] - 3e-4:
            gains.append(later)
    waits = np.diff([*gains, passes - 1])
    assert waits[-1] == 3 and waits.max() == 3


@pytest.fixture
def las_with_both_counts(tmp_path):
    """LAS 1.4 that older programs can read too: 300 points, 100 of each of three returns."""
    las = las_of(ground(300), point_format=1)
    las.return_number = np.arange(300) % 3 + 1
    return patched(saved(las, tmp_path / "a.las"), 107, "<6I", 300, 100, 100, 100, 0, 0)


def test_dropping_corrects_the_legacy_counts_too(las_with_both_counts):
    content = copied(las_with_both_counts, keep=np.arange(300) < 200).read_bytes()
    expected = (200, 67, 67, 66, 0, 0)
    assert struct.unpack_from("<6I", content, 107) == expected
    assert struct.unpack_from("<6Q", content, 247) == expected


def test_two_counts_that_differ_are_refused(las_with_both_counts):
    message = refusal(patched(las_with_both_counts, 107, "<I", 299))
    assert "two counts of the points, 299 and 300" in message


def test_a_large_integer_in_a_late_block_reaches_ply_whole(tmp_path):
    numbers = np.arange(600_000)
    numbers[-1] = 2**40 + 1
    zeros = np.zeros(len(numbers), np.float32)
    table = pa.table({"x": zeros, "y": zeros, "z": zeros, "number": numbers})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=300_000)
    cloud = trimesh.load(copied(tmp_path / "a.parquet", suffix=".ply"), process=False)
    np.testing.assert_array_equal(cloud.metadata["_ply_raw"]["vertex"]["data"]["number"], numbers)


def test_a_signed_number_in_a_column_of_text_is_no_formula(tmp_path):
    table = pa.table({"x": [1.0, 2, 3], "y": [4.0, 5, 6], "note": ["-1.5", "+2", "-1+2"]})
    pq.write_table(table, tmp_path / "a.parquet")
    with copied(tmp_path / "a.parquet", suffix=".csv").open(newline="") as file:
        assert [row["note"] for row in csv.DictReader(file)] == ["-1.5", "+2", "'-1+2"]
