import errno
import json
import os
import sys

import laspy
import numpy as np
import pytest
from sklearn.metrics import f1_score

import nearmass as nm
from nearmass.cli import main
from support import data_file, run_python, uniform

LAS_FILES = ["ign_artefacts_37k.laz", "autzen_110k.laz", "lone_star_519k.copc.laz"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and returns its summary or its one line of error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status, capsys.readouterr().err
        out, err = capsys.readouterr()
        assert len(err.splitlines()) == bool(status)
        return err if status else json.loads(out)

    return run


def write_las(path, X, classes=1):
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.scales = [1e-4] * 3
    las.x, las.y, las.z = X.T
    las.classification = np.broadcast_to(classes, len(X))
    las.write(path)
    return np.array(las.xyz)


@pytest.fixture
def torus(tmp_path):
    return write_las(
        tmp_path / "in.las", nm.datasets.torus(6000, 300, 0.01, 0)[0], np.arange(6300) % 3
    )


@pytest.mark.parametrize("name", LAS_FILES)
def test_las_round_trip(run, name):
    summary = run("denoise", data_file(name), "-o", "out.laz", "--scores")
    old, new = laspy.read(data_file(name)), laspy.read("out.laz")
    for field in old.point_format.dimension_names:
        np.testing.assert_array_equal(
            new["original_class" if field == "classification" else field], old[field]
        )
    metres = nm.io.open(data_file(name)).in_metres(np.array(old.xyz))
    marks = nm.outliers(metres)
    np.testing.assert_array_equal(new.classification, np.where(marks, 7, old.classification))
    np.testing.assert_array_equal(new.outlier_score, nm.outlier_scores(metres))
    assert summary["marked"] == marks.sum()
    for field in ("scales", "offsets", "version", "creation_date", "generating_software", "uuid"):
        np.testing.assert_equal(getattr(new.header, field), getattr(old.header, field))
    kept = b"".join(vlr.record_data_bytes() for vlr in new.vlrs)
    assert all(vlr.record_data_bytes() in kept for vlr in old.vlrs if vlr.user_id != "copc")
    assert not any(vlr.user_id == "copc" for vlr in [*new.vlrs, *(new.evlrs or [])])
    if "ign" in name:
        assert f1_score(old.classification == 65, marks) >= 0.75

    run("denoise", "out.laz", "-o", "again.las", "--keep", "0.9")
    np.testing.assert_array_equal(laspy.read("again.las").original_class, old.classification)


@pytest.mark.parametrize(
    "name", [*LAS_FILES, "lidar_sweep.ply", "stereo_scene_organised.pcd", "torus_1307.off"]
)
def test_every_command_on_real_files(run, name):
    path = data_file(name)
    suffix, X = path.suffix.replace("off", "ply"), nm.io.read(path).points
    is_finite = np.isfinite(X).all(axis=1) & X.any(axis=1)
    run("denoise", path, "-o", f"out{suffix}")
    out = nm.io.read(f"out{suffix}")
    np.testing.assert_array_equal(out.points, X)
    if suffix != ".laz":
        np.testing.assert_array_equal(out.table()["outlier"][is_finite], nm.outliers(X[is_finite]))
    if suffix == ".pcd":
        assert (~is_finite).sum() == 97_920 and out.table()["outlier"][~is_finite].all()
        assert b"WIDTH 640\nHEIGHT 480" in out.path.read_bytes()[:400]
    run("fit", path, "--k", 50, "--q", 20, "--keep", 0.95, "--seed", 1, "-o", "model.npz")
    run("score", "model.npz", path, "-o", f"scored{suffix}")
    model, table = nm.load("model.npz"), nm.io.read(f"scored{suffix}").table()
    np.testing.assert_array_equal(table["outlier_score"][is_finite], model(X[is_finite]))
    assert (table["cell"] != model.labels).mean() < 1e-3 and table["outlier"][~is_finite].all()


def test_ignored_classes_noise_class_and_drop(run, torus):
    used = np.arange(len(torus)) % 3 == 1
    marks = np.zeros(len(torus), bool)
    marks[used] = nm.outliers(torus[used], 10, keep=0.9)
    options = ["--ignore-class", "0,2", "--q", 10, "--keep", 0.9]
    run("denoise", "in.las", "-o", "out.las", "--noise-class", 18, *options)
    np.testing.assert_array_equal(
        laspy.read("out.las").classification, np.where(marks, 18, np.arange(6300) % 3)
    )
    run("denoise", "in.las", "-o", "less.laz", "--drop", *options)
    np.testing.assert_array_equal(laspy.read("less.laz").xyz, torus[~marks])


def test_tiles_are_one_cloud(run, tmp_path, torus):
    tiles = [torus[:, 0] < -1, (torus[:, 0] >= -1) & (torus[:, 0] < 3.49), torus[:, 0] >= 3.49]
    points = [
        write_las(tmp_path / f"{number}.laz", torus[rows]) for number, rows in enumerate(tiles)
    ]
    summary = run(
        "denoise",
        "0.laz",
        "1.laz",
        "2.laz",
        "-o",
        "out",
        "--keep",
        0.95,
        "--scores",
        "--plot",
        "p.png",
    )
    outputs, X = [laspy.read(f"out/{number}.laz") for number in range(3)], np.vstack(points)
    np.testing.assert_array_equal(
        np.concatenate([las.outlier_score for las in outputs]), nm.outlier_scores(X)
    )
    np.testing.assert_array_equal(
        np.concatenate([las.classification for las in outputs]) == 7, nm.outliers(X, keep=0.95)
    )
    assert summary["points"] == len(X) and (tmp_path / "p.png").exists()
    assert "exists" in run("denoise", "0.laz", "1.laz", "-o", ".", status=1)


def test_a_plain_distance_as_the_threshold(run, torus):
    summary = run("denoise", "in.las", "-o", "out.las", "--score", "dtm", "--threshold", 0.3)
    assert summary["marked"] == (nm.dtm(torus, 20) > 0.3).sum() > 0


def test_all_columns(run):
    np.save("wide.npy", X := uniform(300, 5))
    run("denoise", "wide.npy", "-o", "out.npy", "--columns", "all", "--keep", 0.9)
    np.testing.assert_array_equal(np.load("out.npy")[:, 5], nm.outliers(X, keep=0.9))


def test_the_summary_in_words(torus, tmp_path, capsys):
    arguments = ["denoise", tmp_path / "in.las", "-o", tmp_path / "out.las", "--keep", 6200]
    assert main(list(map(str, arguments))) == 0
    lines = dict(line.split(":", 1) for line in capsys.readouterr().out.splitlines())
    assert lines["marked"].strip() == "100" and "of class 2" in lines["marked by class"]


def test_a_fit_with_no_settings_and_a_change_after_it(run, tmp_path):
    import trimesh

    X = write_las(tmp_path / "in.las", nm.datasets.torus(10_000, 200, 0.01, 0)[0])
    summary = run("fit", "in.las", "-o", "m.npz", "--topology", "--mesh", "m.ply", "--seed", 0)
    assert summary["betti_numbers"] == [1, 2, 1] and summary["marked"] == nm.outliers(X).sum()
    assert len(trimesh.load("m.ply").faces) > summary["pieces"]
    kept = X[nm.load("m.npz").labels >= 0]
    write_las(tmp_path / "later.las", kept + np.outer(np.arange(len(kept)) < 500, [0, 0, 50]))
    assert run("score", "m.npz", "later.las", "-o", "out.las")["marked"] == pytest.approx(500, 0.01)
    assert run("fit", "in.las", "-o", "short.npz", "--max-iter", 2)["passes"] == 2


@pytest.mark.parametrize("name", ["cut.las", "cut.laz"])
def test_a_file_that_ends_early(run, tmp_path, torus, name):
    write_las(path := tmp_path / name, torus)
    path.write_bytes(path.read_bytes()[: -30 * 300])
    error = run("denoise", name, "-o", "out.laz", status=1)
    assert "6300" in error and ("holds 6000" if name == "cut.las" else "ends early") in error
    assert not (tmp_path / "out.laz").exists()


def test_output_safety(run, tmp_path, torus, monkeypatch):
    before = (tmp_path / "in.las").read_bytes()
    assert "--force" in run("denoise", "in.las", "-o", "in.las", status=1)
    assert "own input" in run(
        "fit", "in.las", "--k", 2, "--q", 2, "-o", "in.las", "--force", status=1
    )

    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        assert "No space" in run("denoise", "in.las", "-o", "in.las", "--force", status=1)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
    run("denoise", "in.las", "-o", "in.las", "--force")
    assert 7 in laspy.read("in.las").classification


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise absent.laz -o out.laz", "absent.laz"),
        ("denoise in.las -o out.doc", "extension"),
        ("denoise in.las -o nowhere/out.las", "nowhere"),
        ("denoise in.las -o out.las --keep 1", "ambiguous"),
        ("denoise in.las -o out.las --q 99999", "q must be"),
        ("denoise in.las -o out.las --plot p.doc", "picture"),
        ("denoise in.las -o out.las --columns x,q", "'intensity'"),
        ("denoise in.las -o out.las --score dtm", "threshold"),
        ("fit in.las -o shape.ply", "--mesh"),
        ("fit in.las -o m.npz --mesh m.obj", ".ply"),
        ("score in.las in.las -o out.las", "not a nearmass model"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, torus, arguments, cause):
    assert cause in run(*arguments.split(), status=1)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("command", ["demo", "denoise", "fit", "score"])
def test_usage(capsys, command):
    for arguments, status in (([command, "--help"], 0), ([command, "--jobs", "0"], 2)):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == status
    assert f"example:\n  nearmass {command}" in capsys.readouterr().out


def test_pictures(run, tmp_path, torus):
    run("demo")
    run("fit", "in.las", "--k", 40, "--q", 20, "--ellipsoids", "-o", "m.npz", "--plot", "fit.png")
    assert isinstance(nm.load("m.npz"), nm.Ellipsoids)
    assert all(
        (tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("demo.png", "fit.png")
    )


@pytest.mark.skipif(sys.platform != "linux" or os.process_cpu_count() == 1, reason="counts threads")
def test_jobs_caps_the_threads_of_laz_too(tmp_path):
    write_las(tmp_path / "in.laz", uniform(120_000, 3))
    code = """
import os, sys, laspy
from nearmass.cli import main
os.chdir(os.environ["FOLDER"])
sys.argv[1:] = "denoise in.laz -o out.laz --jobs 1 --quiet".split()
before = len(os.listdir("/proc/self/task"))
assert main() == 0
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert int(run_python(code, FOLDER=str(tmp_path))) <= 2
