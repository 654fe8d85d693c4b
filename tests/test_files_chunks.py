"""What holds for every format: chunks, copies, empty files and damage."""

import os
import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest

from making import every_format, ground, refusal, written
from nearmass import io

ROUNDS = int(os.environ.get("NEARMASS_FUZZ_ROUNDS", "40"))
POINTS = ground(1000)
NAMES = [
    *(
        "text.ply",
        "binary.ply",
        "lists.ply",
        "text.pcd",
        "binary.pcd",
        "packed.pcd",
        "a.off",
        "a.pts",
    ),
    *("a.csv", "a.las", "old.laz", "new.laz", "a.npy", "fortran.npy", "a.parquet", "a.e57"),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return {path.name: path for path in every_format(tmp_path_factory.mktemp("formats"), POINTS)}


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (
        "_edit",
        "_reader",
        "_npy",
        "_e57",
        "_las.laz",
        "_pcd.source",
        "_parquet.source",
    ):
        monkeypatch.setattr(f"nearmass.io.{module}.BLOCK_ROWS", 130)
    monkeypatch.setattr("nearmass.io._lines._BLOCK_BYTES", 3000)
    monkeypatch.setattr("nearmass.io._ply.rows.BLOCK_BYTES", 2000)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", NAMES)
def test_any_range_is_read_in_bounded_chunks(files, name):
    source = io.open(files[name])
    whole = source.load().points
    np.testing.assert_allclose(whole, POINTS, 1e-7)
    source = pickle.loads(content := pickle.dumps(source))
    ranges = source.ranges(300)
    assert len(content) < 8000 and [start for start, _ in ranges] + [1000] == [
        0,
        *(b for _, b in ranges),
    ]
    for start, stop in [*ranges, (0, 1), (129, 777), (999, 1000)]:
        chunks = list(source.chunks(start, stop))
        assert chunks[0].start == start and max(len(chunk.points) for chunk in chunks) < 200
        np.testing.assert_array_equal(
            np.concatenate([one.points for one in chunks]), whole[start:stop]
        )
    assert not list(source.chunks(5, 5))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "suffix", [None, ".parquet", ".csv", ".ply", ".pcd", ".npy", ".laz", ".pts"]
)
def test_a_streamed_copy_has_the_changes(tmp_path, files, name, suffix):
    source, done = io.open(files[name]), []
    target = (tmp_path / source.output_name).with_suffix(
        suffix or (tmp_path / source.output_name).suffix
    )
    keep, numbers = np.random.default_rng(0).random(1000) < 0.8, np.arange(1000)
    keep[100:400] = False

    def copy():
        with target.open("wb") as file:
            changes = lambda a, b: io.Changes({"number": numbers[a:b]}, keep[a:b])  # noqa: E731
            source.copy_to(file, target, changes, progress=done.append)

    if name == "lists.ply" and suffix in (".pcd", ".npy", ".laz"):
        with pytest.raises(ValueError, match="cannot hold the column 'views'"):
            copy()
        return
    copy()
    after = io.read(target, [0, 1, 2])
    np.testing.assert_allclose(after.points, POINTS[keep], 1e-7, 1e-6)
    assert sum(done) == 1000 and (list(after.table().values())[-1] == numbers[keep]).all()


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("a.off", "a.e57")])
def test_a_copy_without_changes_is_the_file(tmp_path, files, name):
    source = io.read(path := written(tmp_path / name, files[name].read_bytes()))
    path.unlink()
    pickle.loads(pickle.dumps(source)).write(path)
    if name == "a.parquet":
        assert pq.read_table(path).equals(pq.read_table(files[name]), check_metadata=True)
    else:
        assert path.read_bytes() == files[name].read_bytes()


def test_empty_files_pass(tmp_path):
    others = {"none.csv": "", "note.xyz": "# nothing\n", "b.txt": "x y z"}
    paths = every_format(tmp_path, np.empty((0, 3))) + [
        written(tmp_path / n, t) for n, t in others.items()
    ]
    for path in paths:
        source = io.open(path)
        assert source.load().points.shape == (0, 3) and source.ranges(10) == [], path
        for name in (
            source.output_name,
            "a.parquet",
            "a.csv" if "views" in source.names else "a.laz",
        ):
            with (target := tmp_path / f"out_{name}").open("wb") as file:
                source.copy_to(file, target, lambda *_: io.Changes({"outlier": np.empty(0, bool)}))
            assert io.open(target, [0, 1, 2]).count == 0


def test_a_file_that_changes_after_it_was_opened_is_refused(tmp_path, files):
    source = io.open(path := written(tmp_path / "a.las", files["a.las"].read_bytes()))
    written(path, path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="has changed"):
        source.load()


def test_an_unknown_extension_points_to_python(tmp_path):
    assert "array" in refusal(written(tmp_path / "a.dat", "1"))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "a.csv"])
def test_a_file_cut_anywhere_is_refused(tmp_path, files, name):
    content = files[name].read_bytes()
    # Digits that are missing from the very last number of a text leave no trace.
    last = len(content) - (9 if content[-8:].strip(b"0123456789. \n") == b"" else 1)
    for size in [*range(0, 400, 7), *range(400, last, len(content) // 20), last]:
        refusal(written(tmp_path / name, content[:size]))


@pytest.mark.parametrize("name", NAMES)
def test_damaged_headers_are_read_or_refused(tmp_path, capfd, files, name):
    content, random = files[name].read_bytes(), np.random.default_rng(0)
    pieces = [b"", b"\xff" * 4, b"\0" * 4, b"-1", b"99999999999", b"\n", b" ", b'"', b"\x7f"]
    refused = 0
    for _ in range(ROUNDS):
        damaged = bytearray(content)
        for _ in range(random.integers(1, 4)):
            at = random.integers(
                -500 if name[-3:] in ("laz", "uet", "e57") else 0, 520 if ".la" in name else 160
            )
            piece = (
                pieces[random.integers(len(pieces))] if random.random() < 0.6 else random.bytes(1)
            )
            damaged[at : at + (len(piece) if random.random() < 0.8 else 1)] = piece
        try:
            source = io.read(written(tmp_path / name, bytes(damaged)))
            target = tmp_path / f"out_{source.source.output_name}"
            keep = np.arange(len(source.points)) > 0
            source.write(target, {"outlier": keep}, keep=keep, overwrite=True)
        except ValueError as error:
            assert name.partition(".")[0] in str(error) and "\n" not in str(error)
            refused += 1
    assert refused and capfd.readouterr().err == ""
