"""LAS and LAZ, checked with laspy and against the bytes."""

import struct
import subprocess
import sys

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

from making import copied, ground, las_of, patched, records_of, refusal, saved, written
from nearmass import io
from support import data_file

POINTS = ground()
MARKS = np.arange(len(POINTS)) % 7 == 0
SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)


def marked(path, marks, suffix=None, number=7):
    target = path.with_name(f"out_{path.stem}{suffix or path.suffix}")
    with target.open("wb") as file:
        changes = lambda a, b: io.Changes(reclassify=marks[a:b], new_class=number)  # noqa: E731
        io.open(path).copy_to(file, target, changes)
    return target


def random_las(random, point_format):
    """The parts of a file in which every byte that may be random is."""
    minor = 4 if point_format > 5 else random.integers(3 if point_format > 3 else 0, 5)
    size, count = (227, 227, 227, 235, 375)[minor] + random.integers(3), random.integers(1, 200)
    rows = random.integers(0, 256, (count, SIZES[point_format] + random.integers(41)), np.uint8)
    payloads = [random.bytes(random.integers(99)) for _ in range(random.integers(3))]
    records = b"".join(
        random.bytes(20) + struct.pack("<H", len(one)) + random.bytes(32) + one for one in payloads
    )
    padding, header = random.bytes(random.integers(5)), bytearray(b"LASF" + random.bytes(size - 4))
    start, tail = size + len(records) + len(padding), b""
    struct.pack_into("<H", header, 6, 1)
    struct.pack_into("<2B", header, 24, 1, minor)
    struct.pack_into(
        "<HIIBHI", header, 94, size, start, len(payloads), point_format, rows.shape[1], count
    )
    struct.pack_into("<12d", header, 131, *random.random(12))
    if minor >= 3:
        struct.pack_into("<Q", header, 227, 0)
    if minor == 4:
        tail = random.bytes(20) + struct.pack("<Q", 9) + random.bytes(32 + 9)
        struct.pack_into("<QIQ", header, 235, start + rows.size, 1, count)
    return bytes(header), records, padding, rows, tail


@pytest.mark.parametrize("seed", range(33))
def test_random_contents_come_back_byte_for_byte(tmp_path, seed):
    random, point_format = np.random.default_rng(seed), seed % 11
    header, records, padding, rows, tail = random_las(random, point_format)
    path = written(tmp_path / "a.las", header + records + padding + rows.tobytes() + tail)
    assert copied(path).read_bytes() == path.read_bytes()
    assert copied(copied(path, suffix=".laz"), suffix=".las").read_bytes() == path.read_bytes()

    keep = random.random(len(rows)) < 0.7
    after = copied(path, keep=keep).read_bytes()
    assert after[len(header) :] == records + padding + rows[keep].tobytes() + tail
    assert after[:107] == header[:107] and after[131:179] == header[131:179]

    after, expected = marked(path, keep).read_bytes(), rows.copy()
    place, bits = (16, 0xFF) if point_format > 5 else (15, 0x1F)
    expected[keep, place] = rows[keep, place] & (0xFF ^ bits) | 7
    assert after[:96] == header[:96] and after[len(header) :].startswith(records)
    assert after.endswith(padding + np.c_[expected, rows[:, place] & bits].tobytes() + tail)


@pytest.mark.parametrize("name", ["autzen_110k", "forest_217k", "ign_artefacts_37k"])
def test_surveys_keep_their_records_and_fields(tmp_path, name):
    path = written(tmp_path / "a.laz", data_file(f"{name}.laz").read_bytes())
    assert copied(path).read_bytes() == path.read_bytes()
    before = laspy.read(path)
    target = marked(path, np.zeros(len(before), bool))
    changed = {kind for kind, old in records_of(path).items() if records_of(target)[kind] != old}
    assert changed <= {(b"laszip encoded", 22204), (b"LASF_Spec", 4)}
    after = laspy.read(target)
    assert all(
        np.array_equal(before[n], after[n])
        for n in before.point_format.dimension_names
        if n != "ExtraBytes"
    )


def test_copc_comes_out_plain_and_is_named_so(tmp_path):
    path = data_file("lone_star_519k.copc.laz")
    source = io.read(path)
    assert source.source.output_name == "lone_star_519k.laz"
    with pytest.raises(ValueError, match="plain LAZ"):
        source.write(tmp_path / "a.copc.laz")
    source.write(tmp_path / "a.laz")
    after = laspy.read(tmp_path / "a.laz")
    assert all(user != b"copc" for user, _ in records_of(tmp_path / "a.laz")) and not after.evlrs
    assert after.points.array.tobytes() == laspy.read(path).points.array.tobytes()


@pytest.mark.parametrize("count", [1, 7, 8, 24, 40, 300])
def test_laspy_opens_a_copy_with_undescribed_bytes(tmp_path, count):
    content = saved(las_of(POINTS, 1, "1.2"), tmp_path / "a.las").read_bytes()
    extra = np.random.default_rng(0).integers(0, 256, (len(POINTS), count), np.uint8)
    rows = np.c_[np.frombuffer(content[227:], np.uint8).reshape(-1, 28), extra]
    path = patched(
        written(tmp_path / "a.las", content[:227] + rows.tobytes()), 105, "<H", 28 + count
    )
    after = laspy.read(marked(path, MARKS))
    assert (after.points.array.view(np.uint8).reshape(len(rows), -1)[:, 28:-1] == extra).all()
    assert (after.original_class == 2).all()


@pytest.mark.parametrize("point_format", range(11))
def test_laszip_reads_what_we_compress(tmp_path, point_format):
    """Among them waveforms of several channels, which some codecs get wrong."""
    pytest.importorskip("laszip")
    random, las = np.random.default_rng(0), las_of(ground(3000), point_format)
    rows = las.points.array.view(np.uint8).reshape(3000, -1)
    rows[:, 17:] = random.integers(0, 4, rows[:, 17:].shape)
    if point_format > 5:
        las.scanner_channel = (np.arange(3000) // 50 % 3).astype("u1")
    target = copied(saved(las, tmp_path / "a.las"), suffix=".laz")
    after = laspy.read(target, laz_backend=laspy.LazBackend.Laszip)
    assert after.points.array.tobytes() == rows.tobytes()
    las.write(tmp_path / "b.laz", laz_backend=laspy.LazBackend.Laszip)
    after = laspy.read(copied(tmp_path / "b.laz", suffix=".las"))
    assert after.points.array.tobytes() == rows.tobytes()


def test_waveforms_inside_the_file_stay_where_the_header_says(tmp_path):
    las = las_of(POINTS, 9)
    las.evlrs = VLRList(
        [laspy.VLR("notes", 1, "", b"A" * 9), laspy.VLR("LASF_Spec", 65535, "", b"W" * 99)]
    )
    path = patched(saved(las, tmp_path / "a.las"), 6, "<H", 2)
    with pytest.raises(ValueError, match="waveforms"):
        io.open(path).check_target("b.las")
    patched(path, 227, "<Q", path.stat().st_size - 159)
    after = copied(path, keep=MARKS, suffix=".laz").read_bytes()
    assert after[struct.unpack_from("<Q", after, 227)[0] :] == path.read_bytes()[-159:]
    with pytest.raises(ValueError, match="waveforms"):
        copied(path, suffix=".csv")


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 6)])
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_dropping_corrects_counts_and_bounds(tmp_path, version, point_format, suffix):
    las = las_of(POINTS, point_format, version)
    las.return_number = np.arange(len(POINTS)) % 3 + 1
    path = saved(las, tmp_path / f"a{suffix}")
    header = laspy.read(copied(path, keep=MARKS)).header
    assert header.point_count == MARKS.sum()
    assert (
        header.number_of_points_by_return[:3].tolist()
        == np.bincount(las.return_number[MARKS])[1:].tolist()
    )
    np.testing.assert_array_equal(
        [header.mins, header.maxs], [las.xyz[MARKS].min(0), las.xyz[MARKS].max(0)]
    )
    assert len(laspy.read(copied(path, keep=MARKS & False))) == 0


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder, points = tmp_path_factory.mktemp("large"), ground(120_000)
    formats = {"a.las": 6, "old.laz": 1, "new.laz": 6}
    return {name: saved(las_of(points, kind), folder / name) for name, kind in formats.items()}


@pytest.mark.parametrize("name", ["a.las", "old.laz", "new.laz"])
@pytest.mark.parametrize("count", [0, 1000, 100_000, 119_999, 120_001, 150_000, 2 * 10**8, 2**63])
def test_a_wrong_count_is_refused_with_both_figures(tmp_path, large, name, count):
    message = refusal(patched(written(tmp_path / name, large[name].read_bytes()), 247, "<Q", count))
    assert f"promises {count} points" in message and "holds 120000" in message


def test_impossible_counts_of_chunks_and_records_are_refused(tmp_path):
    content = saved(las_of(POINTS), tmp_path / "a.laz").read_bytes()
    (start,) = struct.unpack_from("<I", content, 96)
    (table,) = struct.unpack_from("<q", content, start)
    for offset in (table + 4, 100, 243):
        assert "4000000000" in refusal(
            patched(written(tmp_path / "a.laz", content), offset, "<I", 4 * 10**9)
        )
    assert "damaged" in refusal(
        patched(written(tmp_path / "a.laz", content), start + 42, "<I", 4 * 10**9)
    )


def test_a_file_cut_inside_its_last_record_is_refused(tmp_path):
    las = las_of(POINTS)
    las.evlrs = VLRList([laspy.VLR("notes", 1, "", b"A" * 600)])
    content = saved(las, tmp_path / "a.las").read_bytes()
    message = refusal(written(tmp_path / "a.las", content[:-300]))
    assert str(len(content)) in message and str(len(content) - 300) in message


@pytest.mark.parametrize("point_format", [1, 6])
def test_classes_and_withheld_points_come_with_the_chunks(tmp_path, point_format):
    las = las_of(POINTS, point_format)
    las.withheld, las.synthetic, las.classification = MARKS, ~MARKS, np.arange(300) % 32
    (chunk,) = io.open(saved(las, tmp_path / "a.las")).chunks(10, 200)
    assert (chunk.withheld == MARKS[10:200]).all() and (
        chunk.classes == np.arange(10, 200) % 32
    ).all()


@pytest.mark.parametrize("suffix", [".las", ".parquet"])
def test_a_second_run_records_the_classes_that_it_replaces(tmp_path, suffix):
    once = laspy.read(marked(saved(las_of(POINTS), tmp_path / "a.las"), MARKS))
    once.classification[~MARKS] = 5
    again = MARKS | (np.arange(300) < 50)
    table = io.read(marked(saved(once, tmp_path / "b.las"), again, suffix)).table()
    assert (table["classification"] == np.where(again, 7, 5)).all()
    assert (table["original_class"][again] == np.where(MARKS, 2, 5)[again]).all()
    assert "original_original_class" not in table


def test_a_table_becomes_las_with_all_its_digits_and_columns(tmp_path):
    rows = [
        "512000.125,5403000.5,-3.00001,9,70000,1,2,3,2,0.5",
        "512900,5403000.25,8,65535,1,4,5,6,5,1.5",
    ]
    names = "east,north,up,intensity,user_data,red,green,blue,classification,weight"
    path = written(tmp_path / "a.csv", "\n".join([names, *rows]))
    with (tmp_path / "a.laz").open("wb") as file:
        changes = lambda a, b: io.Changes(reclassify=np.array([False, True])[a:b])  # noqa: E731
        io.open(path, ["east", "north", "up"]).copy_to(file, "a.laz", changes)
    las = laspy.read(tmp_path / "a.laz")
    assert las.header.scales.tolist() == [0.001, 0.01, 0.00001]
    np.testing.assert_allclose(
        las.xyz, [[512000.125, 5403000.5, -3.00001], [512900, 5403000.25, 8]], 1e-15
    )
    columns = (
        "intensity",
        "original_user_data",
        "blue",
        "classification",
        "original_class",
        "weight",
    )
    assert [list(las[name]) for name in columns] == [
        [9, 65535],
        [70000, 1],
        [3 * 257, 6 * 257],
        [2, 7],
        [2, 5],
        [0.5, 1.5],
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("1e6,0.5,1.23456789012", "lose digits of z"), ("1,,3", "without coordinates")],
)
def test_what_las_cannot_hold_is_refused(tmp_path, row, cause):
    with pytest.raises(ValueError, match=cause):
        copied(written(tmp_path / "a.csv", f"x,y,z\n1,2,3\n{row}\n"), suffix=".las")
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_worker_reads_and_writes_after_its_parent(tmp_path, large):
    program = f"""
import laspy, multiprocessing
from nearmass import io
def round_trip(name):
    path = "{tmp_path}/" + name
    io.read("{large["new.laz"]}").write(path, overwrite=True)
    return len(io.read(path).points)
names = ["a.laz", "a.csv", "a.parquet"]
laspy.read("{large["new.laz"]}")
expected = list(map(round_trip, names))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(round_trip, names).get(60) == expected
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_a_panic_in_the_codec_is_a_quiet_refusal(tmp_path, capfd):
    content = saved(las_of(POINTS, 1, "1.2"), tmp_path / "a.laz").read_bytes()
    items = struct.pack("<6H", 6, 20, 2, 7, 8, 2)
    wrong = struct.pack("<6H", 6, 20, 2, 6, 8, 2)
    assert "impossible values" in refusal(
        written(tmp_path / "a.laz", content.replace(items, wrong))
    )
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("flags", [0, 2])
def test_las_1_3_keeps_its_waveforms(tmp_path, flags):
    content = saved(las_of(POINTS, 4, "1.3"), tmp_path / "a.las").read_bytes()
    waveforms = struct.pack("<2x16sHQ32x", b"LASF_Spec", 65535, 500) + b"W" * 500
    path = patched(written(tmp_path / "a.las", content + waveforms), 6, "<H", flags)
    after = marked(patched(path, 227, "<Q", len(content)), MARKS).read_bytes()
    assert after[struct.unpack_from("<Q", after, 227)[0] :] == waveforms
