"""Files that state their viewpoint: raw sweeps and organised PCD."""

from pathlib import Path

import numpy as np
import pytest

import nearmass as nm
from noise_cases import seeded, veil


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def scan():
    points = veil(seeded("test"))[0].astype("<f4")
    return points, nm.outliers(points, viewpoint=(0, 0, 0))


def save_sweep(name, points, columns=4):
    rows = np.column_stack([points, *[np.arange(len(points)) % 32] * (columns - 3)]).astype("<f4")
    rows.tofile(name)
    return rows


def save_pcd(points, height, viewpoint):
    head = (
        f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {len(points) // height}\nHEIGHT {height}\n"
        f"VIEWPOINT {viewpoint} 1 0 0 0\nPOINTS {len(points)}\nDATA binary\n"
    )
    Path("a.pcd").write_bytes(head.encode() + points.astype("<f4").tobytes())


@pytest.mark.parametrize(("suffix", "columns"), [(".bin", 4), (".BIN", 4), (".pcd.bin", 5)])
def test_a_sweep_loses_its_veil_and_nothing_else(scan, suffix, columns):
    rows = save_sweep(f"a{suffix}", scan[0], columns)
    summary = nm.jobs.denoise(f"a{suffix}", f"b{suffix}", drop=True)
    np.testing.assert_array_equal(np.fromfile(f"b{suffix}", "<f4"), rows[~scan[1]].ravel())
    assert summary["viewpoint_used"] == 1 and summary["marked_by_reason"]["in_the_air"] > 300


def test_a_sweep_goes_through_another_format_unchanged(scan):
    save_sweep("a.bin", scan[0])
    nm.io.read("a.bin").write("a.ply")
    nm.io.read("a.ply").write("b.bin")
    assert Path("b.bin").read_bytes() == Path("a.bin").read_bytes()


def test_a_drive_may_have_an_empty_frame_and_frames_without_intensities(scan):
    np.pad(scan[0], [(0, 0), (0, 1)], constant_values=-1).tofile("a.bin")
    Path("b.bin").touch()
    summary = nm.jobs.denoise(["a.bin", "b.bin"], "out", drop=True, each=True)
    assert summary["marked"] == scan[1].sum() and Path("out/b.bin").read_bytes() == b""


def test_the_summary_says_that_merged_frames_lost_their_viewpoints(scan):
    for name in ("a.bin", "b.bin"):
        save_sweep(name, scan[0])
    summary = nm.jobs.denoise(["a.bin", "b.bin"], "out", drop=True)
    assert summary["viewpoint_not_used"] == ["a.bin", "b.bin"]


def test_what_a_sweep_cannot_hold_is_refused(scan):
    save_sweep("a.bin", scan[0])
    np.savetxt("a.csv", [[0.1, 2, 3, 4]], delimiter=",", header="x,y,z,intensity", comments="")
    with pytest.raises(ValueError, match="--drop"):
        nm.jobs.denoise("a.bin", "b.bin")
    with pytest.raises(ValueError, match="float32"):
        nm.io.read("a.csv").write("b.bin")
    assert not Path("b.bin").exists()


@pytest.mark.parametrize("kind", ["cut", "five columns", "float64"])
def test_a_file_of_another_layout_is_refused(scan, kind):
    rows = save_sweep("a.bin", scan[0], 5 if kind == "five columns" else 4)
    if kind != "five columns":
        Path("a.bin").write_bytes(
            rows.tobytes()[:-3] if kind == "cut" else (rows / np.float64(3)).tobytes()
        )
    with pytest.raises(ValueError, match=r"a\.bin.*float32 x, y, z, intensity"):
        nm.io.read("a.bin")


@pytest.mark.parametrize("height", [240, 1])
def test_only_an_organised_cloud_states_its_viewpoint(scan, height):
    save_pcd(scan[0] + np.array([8, 0, 2]), height, "8 0 2")
    summary = nm.jobs.denoise("a.pcd", "b.pcd")
    assert ("in_the_air" in summary["marked_by_reason"]) == (height > 1)


def test_a_stated_viewpoint_that_does_not_fit_is_left_out_and_a_given_one_refused(scan):
    save_pcd(scan[0], 240, "5000 50000 0")
    summary = nm.jobs.denoise("a.pcd", "b.pcd")
    assert (summary["viewpoint_used"], summary["viewpoint_not_used"]) == (0, ["a.pcd"])
    assert summary["marked"] == nm.outliers(scan[0]).sum()
    assert nm.jobs.denoise("a.pcd", "c.pcd", viewpoint=(0, 0, 0))["marked"] == scan[1].sum()
    with pytest.raises(ValueError, match="viewpoint"):
        nm.jobs.denoise("a.pcd", "d.pcd", viewpoint=(5000, 50000, 0))
