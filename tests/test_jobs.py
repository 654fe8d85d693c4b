"""The jobs on files: what a survey's files say, any size of cloud, and all or nothing."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import laspy
import numpy as np
import psutil
import pyproj
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nearmass as nm
from nearmass import jobs
from nearmass._outliers import REASONS
from nearmass.distributed import _workers
from nearmass.jobs import _placing
from nearmass.jobs._cloud import Cloud
from support import clouds
from workers import two_workers


def ground(count=3000, seed=0):
    """A field of 60 m at a height of 100 m. The last 10 rows are far above it."""
    random = np.random.default_rng(seed)
    points = np.column_stack([random.uniform(0, 60, (count, 2)), random.normal(100, 0.03, count)])
    points[-10:, 2] += np.linspace(30, 300, 10)
    return points


def save_las(path, points, classes=2, withheld=False, system=None, scales=(0.001,) * 3):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = np.array(scales)
    header.offsets = np.floor(points.min(axis=0)) if len(points) else np.zeros(3)
    if system:
        header.add_crs(pyproj.CRS(system))
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    las.classification = np.broadcast_to(classes, len(points)).astype(np.uint8)
    las.withheld = np.broadcast_to(withheld, len(points))
    las.write(path)
    return Path(path)


def classes_of(path):
    return np.asarray(laspy.read(path).classification)


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def address():
    with two_workers() as client:
        yield client.scheduler.address


@pytest.fixture(params=["in memory", "in parts", "on a cluster"])
def where(request, monkeypatch):
    """The keywords that send a job there. Parts are tiny."""
    monkeypatch.setattr(_workers, "_LARGEST_PART", 2500)
    if request.param == "in parts":
        monkeypatch.setattr(_placing, "_ALWAYS_FITS", 0)
        monkeypatch.setattr(_placing, "_PROCESS_BYTES", 0)
        monkeypatch.setattr(_placing, "_PLANS_SHARE", 1000)
        monkeypatch.setattr(_placing, "_PICTURE_BYTES", 0)
        return {"memory": "0.7MB"}
    return {"scheduler": request.getfixturevalue("address")} if "cluster" in request.param else {}


@pytest.fixture
def strips():
    """Overlapping files, one of them empty, with earlier noise and rays without a return."""
    clouds = [ground(4000, seed) + np.array([20 * seed, 0, 0]) for seed in range(3)]
    clouds[0][:12] = clouds[2][:12] = 0
    classes = np.repeat([2, 18, 5], [2000, 5, 1995])
    paths = [save_las(f"{number}.laz", cloud, classes) for number, cloud in enumerate(clouds)]
    X = np.vstack([laspy.read(path).xyz for path in paths])
    X[(X == 0).all(axis=1) | (np.tile(classes, 3) == 18)] = np.nan
    return [paths[0], save_las("empty.laz", np.empty((0, 3))), *paths[1:]], X, np.tile(classes, 3)


def column(paths, name):
    return np.concatenate([np.asarray(laspy.read(Path("out") / path)[name]) for path in paths])


@pytest.mark.parametrize("rule", [{}, {"score": "dtm", "keep": 0.9}])
def test_several_files_are_one_cloud(strips, where, rule):
    paths, X, classes = strips
    summary = jobs.denoise(paths, "out", scores=True, plot="p.png", **rule, **where)
    marks, is_finite = nm.outliers(X, **rule), np.isfinite(X).all(axis=1)
    scores = nm.outlier_scores(X)
    if rule:
        scores[is_finite] = nm.dtm(X[is_finite], 20)
    threshold = scores[~marks].max() if rule else 1
    np.testing.assert_array_equal(column(paths, "outlier_score"), scores)
    expected = np.where(marks & (classes != 18), 7, classes)
    np.testing.assert_array_equal(column(paths, "classification"), expected)
    new = marks & np.isfinite(scores)
    codes, counts = np.unique(classes[new], return_counts=True)
    assert summary["marked_by_class"] == dict(zip(codes, counts, strict=True))
    assert (summary["marked"], summary["threshold"]) == (new.sum(), threshold)
    reasons = column(paths, "outlier_reason")
    np.testing.assert_array_equal(reasons > 0, marks & (classes != 18))
    assert summary["marked_by_reason"] == {
        name: count for code, name in REASONS.items() if (count := (reasons == code).sum())
    }
    assert (summary["without_coordinates"], summary["already_noise"]) == (24, 15)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(first=clouds(dimensions=(3,), most=3000), seed=st.integers(0, 2**32))
def test_scores_have_the_same_bits_wherever_the_job_runs(where, first, seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(random.uniform(0, 900, (4, 3)), 40, axis=0) + random.random((160, 3))
    X = np.vstack([first + 7, ground(5000, seed).round(1), groups])
    X = random.permutation(np.vstack([X, X[:300], np.full((5, 3), np.nan)]))
    np.save("in.npy", X)
    jobs.denoise("in.npy", "out.parquet", scores=True, overwrite=True, **where)
    scores = nm.io.read("out.parquet").table()["outlier_score"]
    np.testing.assert_array_equal(scores, nm.outlier_scores(X))


def test_fit_and_score_of_several_files(strips, where):
    paths, X, _ = strips
    is_finite = np.isfinite(X).all(axis=1)
    summary = jobs.fit(paths, "m.npz", k=60, q=20, random_state=0, plot="p.png", **where)
    assert summary["marked"] == nm.outliers(X[is_finite]).sum()
    jobs.score("m.npz", paths, "out", **where)
    model, scores = nm.load("m.npz"), column(paths, "outlier_score")
    np.testing.assert_array_equal(scores[is_finite], model(X[is_finite]))
    np.testing.assert_array_equal(column(paths, "cell")[is_finite], model.predict(X[is_finite]))
    assert column(paths, "outlier")[-10:].all() and np.isnan(scores).sum() == 24


def test_nothing_to_judge(where):
    empty = save_las("empty.las", np.empty((0, 3)))
    assert jobs.denoise(empty, "a.las", plot="a.png", **where)["points"] == 0
    summary = jobs.denoise(save_las("noise.las", ground(), 7), "b.las", **where)
    assert (summary["marked"], summary["already_noise"]) == (0, 3000)
    assert jobs.denoise(save_las("few.las", ground()[:12]), "c.las", **where)["points"] == 12


def test_tiles_that_fit_start_no_cluster(strips):
    code = "import sys, nearmass; nearmass.jobs.denoise(sys.argv[1:], 'out'); "
    code += "assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *strips[0]], check=True)


@pytest.mark.skipif(os.name == "nt", reason="reads the modes of files")
def test_parts_lie_in_a_private_folder_and_open_no_socket(strips, monkeypatch):
    monkeypatch.setattr(_placing, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(_placing, "_PROCESS_BYTES", 0)
    monkeypatch.setattr(_placing, "_PLANS_SHARE", 1000)
    monkeypatch.setattr("tempfile.tempdir", str(Path("spill").absolute()))
    Path("spill").mkdir()
    before, write, seen = set(psutil.Process().net_connections("all")), Cloud.write, []

    def look_and_write(*arguments):
        seen.extend(path.stat().st_mode & 0o077 for path in Path("spill").rglob("*"))
        assert set(psutil.Process().net_connections("all")) <= before
        write(*arguments)

    monkeypatch.setattr(Cloud, "write", look_and_write)
    jobs.denoise(strips[0], "out", memory="0.7MB")
    assert len(seen) > 3 and not any(seen) and not any(Path("spill").iterdir())


def test_a_missing_row_changes_no_fit(where):
    X = nm.datasets.torus(6000, 100, noise=0.01, random_state=0)[0]
    np.save("a.npy", np.insert(X, [0, 3000], np.nan, axis=0))
    options = {"k": 20, "q": 30, "keep": 0.97, "max_iter": 4, "random_state": 0}
    jobs.fit("a.npy", "m.npz", **options, **where)
    np.testing.assert_allclose(nm.load("m.npz").means, nm.kpdtm(X, **options).means, atol=1e-9)


def test_degrees_are_refused_wherever_the_job_runs(where):
    """The first rows alone look like metres."""
    metres = ground(12_000)
    metres[3000:, 2] += metres[3000:, 0]
    np.save("a.npy", metres / [80_206, 111_112, 1] + [-123, 44, 0])
    with pytest.raises(ValueError, match="degrees"):
        jobs.denoise("a.npy", "b.npy", **where)


def test_a_cloud_whose_halos_cannot_fit_is_refused_with_what_it_needs():
    np.save("a.npy", np.random.default_rng(0).random((150_000, 12)))
    with pytest.raises(
        MemoryError, match=r"in 12 dimensions.*in one piece, the cloud needs \d+ MB"
    ):
        jobs.denoise("a.npy", "b.npy", columns="all", memory="185MB")
    assert not Path("b.npy").exists()


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_that_is_replaced_keeps_its_owner_and_group():
    path = save_las("a.las", ground())
    os.chown(path, 1234, 4321)
    jobs.denoise(path, path, overwrite=True)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 4321)


def test_each_input_can_be_a_cloud_of_its_own(where):
    frames = [
        save_las(f"{seed}.las", ground(seed=seed) + np.array([0, 0, seed])) for seed in range(3)
    ]
    summary = jobs.denoise(frames, "out", each=True, scores=True, **where)
    alone = [jobs.denoise(frame, f"alone-{frame}", scores=True) for frame in frames]
    for frame in frames:
        assert (Path("out") / frame).read_bytes() == Path(f"alone-{frame}").read_bytes()
    assert (summary["points"], summary["marked"]) == (9000, sum(one["marked"] for one in alone))
    with pytest.raises(ValueError, match="one cloud"):
        jobs.denoise(frames, "again", each=True, plot="p.png")


def test_each_names_the_input_that_fails_and_holds_no_earlier_one(monkeypatch):
    paths = [save_las(f"{count}.laz", ground(count)) for count in (300, 400, 15)]
    opened, write = [], Cloud.write

    def watched(cloud, copies, results):
        assert all(source._held is None for source in opened)
        opened.append(copies[0].source)
        write(cloud, copies, results)

    monkeypatch.setattr(Cloud, "write", watched)
    with pytest.raises(ValueError, match=r"15\.laz: q must be"):
        jobs.denoise(paths, "out", each=True, q=20)
    assert len(opened) == 2


def test_a_survey_in_degrees_is_drawn_in_metres(monkeypatch):
    figures, X = [], ground() * [1 / 55_800, 1 / 111_400, 1] + [10, 60, 0]
    monkeypatch.setattr(jobs._pictures, "_save", lambda figure, _: figures.append(figure))
    save_las("a.las", X, system="EPSG:4326", scales=(1e-8, 1e-8, 0.001))
    jobs.denoise("a.las", "b.las", plot="a.png")
    top = figures[0].axes[0]
    np.testing.assert_allclose(np.ptp([top.get_xlim(), top.get_ylim()], axis=1), 62.4, rtol=0.01)


def test_withheld_points_and_earlier_noise_hide_nothing_and_stay():
    points = ground()
    swarm = points[-1] + np.random.default_rng(0).normal(0, 0.2, (400, 3))
    classes = np.repeat([2, 7, 18], [3200, 100, 100])
    withheld = np.repeat([False, True, False], [3000, 200, 200])
    path = save_las("a.las", np.vstack([points, swarm]), classes, withheld)
    assert jobs.denoise(path, "b.las")["already_noise"] == 400
    after = classes_of("b.las")
    assert after[2999] == 7 and (after[3000:] == classes[3000:]).all()
    jobs.denoise(path, "c.las", drop=True, keep=2990)
    np.testing.assert_array_equal(classes_of("c.las"), np.delete(classes, range(2990, 3000)))


@pytest.mark.parametrize(("zeros", "missing"), [(19, 0), (20, 20)])
def test_many_rows_at_the_origin_have_no_coordinates(zeros, missing):
    np.save("a.npy", np.vstack([ground() - [30, 30, 100], np.zeros((zeros, 3)), [[np.nan] * 3]]))
    assert jobs.denoise("a.npy", "b.npy")["without_coordinates"] == missing + 1
    assert np.load("b.npy")[3000:, 3].sum() == missing + 1


def test_a_threshold_is_in_metres():
    metres = ground()
    path = save_las("feet.las", metres / (1200 / 3937), system="EPSG:2227+6360")
    jobs.denoise(path, "out.las", score="dtm", threshold=2.0, scores=True)
    after = laspy.read("out.las")
    np.testing.assert_allclose(after.outlier_score, nm.dtm(metres, 20), atol=1e-3)
    np.testing.assert_array_equal(after.classification == 7, np.asarray(after.outlier_score) > 2)


def test_a_survey_in_degrees_is_judged_in_metres():
    def in_degrees(name, metres):
        points = metres / [80_206, 111_112, 1] + [-123, 44, 0]
        return save_las(name, points, system="EPSG:4326", scales=(1e-8, 1e-8, 0.001))

    metres = ground(8000)
    metres[:, 2] += 0.2 * metres[:, 0]
    jobs.denoise(in_degrees("a.las", metres), "b.las")
    assert ((classes_of("b.las") == 7) != nm.outliers(metres)).sum() <= 2

    jobs.fit("a.las", "m.npz", k=100, q=20, random_state=0)
    moved = metres[:-10] + np.outer(metres[:-10, 1] > 55, [0, 40, 0])
    summary = jobs.score("m.npz", in_degrees("c.las", moved), "d.las")
    assert summary["marked"] == pytest.approx((moved[:, 1] > 60).sum(), abs=2)


def test_inputs_that_are_not_one_cloud_are_refused():
    zones = [save_las(f"{code}.las", ground(), system=f"EPSG:{code}") for code in (32631, 32632)]
    np.save("flat.npy", ground()[:, :2])
    np.save("full.npy", ground())
    before = contents()
    for paths, cause in [
        (zones, "coordinate system"),
        (["flat.npy", "full.npy"], "same dimension"),
        (["full.npy", "./full.npy"], "twice"),
    ]:
        with pytest.raises(ValueError, match=cause):
            jobs.denoise(paths, "out")
    assert contents() == before


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("output", [".", "new/folder"])
@pytest.mark.parametrize("failing", [2, 4])
def test_a_job_that_fails_late_changes_no_file(strips, monkeypatch, step, output, failing):
    real, calls = getattr(os, step), []

    def unreliable(*arguments):
        calls.append(arguments)
        if len(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    before = contents()
    monkeypatch.setattr(os, step, unreliable)
    with pytest.raises(OSError, match=r"cannot write [\w/]+\.laz: No space"):
        jobs.denoise(strips[0], output, drop=True, keep=0.9, overwrite=True, n_jobs=1)
    assert contents() == before


def test_a_folder_that_cannot_be_written_is_found_before_the_work(strips, monkeypatch):
    def refuse(path, *_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    monkeypatch.setattr(Path, "touch", refuse)
    monkeypatch.setattr(_placing.Placing, "cloud", lambda *_: pytest.fail("the work began"))
    with pytest.raises(PermissionError, match=r"^cannot write out\.laz: Permission denied$"):
        jobs.denoise("0.laz", "out.laz")


@pytest.mark.skipif(os.name == "nt", reason="sends signals")
@pytest.mark.parametrize(
    ("number", "memory"),
    [("SIGTERM", "9GB"), ("SIGINT", "300MB"), ("SIGHUP", "300MB")],
)
def test_a_signal_leaves_no_file_and_no_traceback(number, memory):
    number = getattr(signal, number)
    np.save("a.npy", ground(1_500_000))
    Path("spill").mkdir()
    before = contents()
    words = [sys.executable, "-m", "nearmass", "denoise", "a.npy", "-o", "a.npy", "--force"]
    with subprocess.Popen(
        [*words, "--memory", memory, "--jobs", "1"],
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "TMPDIR": str(Path("spill").absolute())},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as child:
        sign_of_work = ".*.part" if memory == "9GB" else "spill/*/*/*"
        while child.poll() is None and not any(Path().glob(sign_of_work)):
            time.sleep(0.01)
        child.send_signal(number)
        assert child.communicate()[1] == "nearmass: interrupted\n"
    assert child.returncode == 128 + number and contents() == before


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("1.5 GiB", 1.5 * 2**30), ("500m", 5e8), ("4096", 4096)]
)
def test_sizes_of_memory(text, size):
    assert _placing.as_bytes(text) == size


def test_too_little_memory_is_refused_with_the_least_that_serves():
    np.save("a.npy", np.zeros((200_000, 3)))
    with pytest.raises(MemoryError, match=r"at least \d+ MB"):
        jobs.denoise("a.npy", "b.npy", memory="100MB")


def test_parts_that_would_be_too_many_to_plan_are_refused():
    np.lib.format.open_memmap("a.npy", "w+", np.float32, (100_000_000, 3))
    with pytest.raises(MemoryError, match="at least 310 MB"):
        jobs.denoise("a.npy", "b.npy", memory="200MB")


def test_a_neighbourhood_that_cannot_fit_is_refused():
    np.save("a.npy", np.random.default_rng(0).random((400_000, 3)))
    with pytest.raises(MemoryError, match=r"q = 300000 neighbours take about \d+ MB"):
        jobs.fit("a.npy", "b.npz", k=3, q=300_000, memory="200MB")


def test_too_little_room_to_spill_is_refused(monkeypatch):
    np.save("a.npy", np.zeros((1_000_000, 3)))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**7))
    with pytest.raises(OSError, match="TMPDIR"):
        jobs.denoise("a.npy", "b.npy", memory="300MB")
