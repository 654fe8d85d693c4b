"""Text tables, NPY and Parquet."""

import datetime
import decimal
import uuid

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from making import copied, ground, refusal, text_rows, written
from nearmass import io

POINTS = ground(30)
KEEP = np.arange(30) % 4 > 0


@pytest.mark.parametrize("seed", range(30))
def test_a_random_table_comes_back_byte_for_byte(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("nearmass.io._lines._BLOCK_BYTES", 300)
    random, separator = np.random.default_rng(seed), [b",", b";", b"\t", b" ", b"|"][seed % 5]
    newline = [b"\n", b"\r\n", b"\r"][seed % 3]

    def pick(options):
        return options[random.integers(len(options))]

    notes = [
        b"a",
        b"caf\xe9",
        b'12"',
        b'"a, b;\tc|"',
        b'"two%blines"' % newline,
        b'"say ""no"""',
        b"007",
    ]
    spellings = [b"%.3f", b"%.6f", b"%+.9e", b'"%.3f"', b" %.3f"]
    lines = [(b"A title" + newline + separator.join([b"note", b"x", b"y", b"z"]), "header")]
    for row, point in enumerate(POINTS):
        lines.append((separator.join([pick(notes), *(pick(spellings) % v for v in point)]), row))
        if random.random() < 0.2:
            lines.append((pick([b"", b"  ", b"# a remark"]), None))
    path = written(tmp_path / "a.txt", newline.join(line for line, _ in lines))
    assert (io.read(path).points == POINTS).all()

    tails = {"header": b"n", **{row: b"%d" % row for row in range(30)}}
    expected = [
        line if row is None else line + separator + tails[row]
        for line, row in lines
        if row in ("header", None) or KEEP[row]
    ]
    assert copied(path, {"n": np.arange(30)}, KEEP).read_bytes() == newline.join(expected)


@pytest.mark.parametrize(
    "cell", ["1_5", "+15", "15.", " 15\u00a0", "\uff11\uff15", "1.5E1", '" 15"']
)
def test_every_spelling_of_a_number_that_python_knows(tmp_path, cell):
    assert io.read(written(tmp_path / "a.csv", f"x,y\n1,2\n{cell},3\n")).points[1, 0] == 15


def test_a_fault_in_a_late_block_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr("nearmass.io._lines._BLOCK_BYTES", 50)
    start = 'x;y;n\r\n1,5;2;"a\r\nb"\r\n\r\n' + "1;2;c\r\n" * 40
    assert "line 45, column 'y' holds 'z'" in refusal(written(tmp_path / "a.csv", start + "1;z;c"))
    assert "line 2, column 'x' holds '1,5'" in refusal(
        written(tmp_path / "a.csv", start + "1.5;2;c")
    )


def test_trailing_separators_leave_the_new_column_in_one_place(tmp_path):
    path = written(tmp_path / "a.csv", "x,y,n\n1,2,a,,\n3,4\n5,6,b\n7,8,c\n")
    assert (
        copied(path, {"m": [1, 2, 3, 4]}).read_text()
        == "x,y,n,,,m\n1,2,a,,,1\n3,4,,,,2\n5,6,b,,,3\n7,8,c,,,4\n"
    )


@pytest.mark.parametrize(
    ("name", "cuts"), [("a.pts", []), ("a.pts", [1, 12]), ("a.asc", []), ("a.xyz", [])]
)
def test_counts_above_the_points_are_corrected(tmp_path, name, cuts):
    rows = np.c_[POINTS, np.arange(30) - 9, np.full((30, 3), 128)]

    def content(keep):
        parts = zip(np.split(rows, cuts), np.split(keep, cuts), strict=True)
        return b"".join(b"%d\n" % kept.sum() + text_rows(part[kept]) for part, kept in parts)

    path = written(tmp_path / name, content(KEEP | True))
    assert (io.read(path).points == POINTS).all()
    assert copied(path, keep=KEEP).read_bytes() == content(KEEP)
    assert (io.read(copied(path)).points == POINTS).all()


@pytest.mark.parametrize("end", [3, 0.95])
@pytest.mark.parametrize("form", ["%g", "%.17g"])
def test_a_first_row_of_small_integers_is_data(tmp_path, end, form):
    t = np.linspace(0, end, 31)
    np.savetxt(tmp_path / "a.csv", np.column_stack([t, np.cos(t)]), form, ",")
    assert len(io.read(tmp_path / "a.csv").points) == 31


@pytest.mark.parametrize("width", [2, 3])
def test_the_numbering_of_pandas_is_a_header(tmp_path, width):
    import pandas as pd

    pd.DataFrame(X := np.random.default_rng(0).random((50, width))).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert (io.read(tmp_path / "a.csv").points == X).all()


@pytest.mark.parametrize("name", ["a.xyz", "a.csv", "a.npy"])
def test_a_new_column_never_becomes_an_axis(tmp_path, name):
    path, flat = tmp_path / name, POINTS[:, :2]
    np.save(path, flat) if name == "a.npy" else np.savetxt(
        path, flat, delimiter=" " if "xyz" in name else ","
    )
    assert (io.read(copied(path, {"outlier_score": POINTS[:, 2]})).points == flat).all()
    assert "--columns" in refusal(copied(path, {"outlier": KEEP}))


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_a_fourth_column_is_an_axis_only_on_request(tmp_path, name):
    path, rows = tmp_path / name, np.c_[POINTS, np.arange(30)]
    np.save(path, rows) if name == "a.npy" else np.savetxt(path, rows, delimiter=",")
    assert "--columns" in refusal(path)
    assert (io.read(path, "all").points == rows).all() and (
        io.read(path, ["all"]).points == rows
    ).all()


@pytest.mark.parametrize("seed", range(8))
def test_random_records_come_back_byte_for_byte(tmp_path, seed):
    random = np.random.default_rng(seed)
    kinds = [">i2", "S5", "<M8[ns]", "(2,3)<f4", "?", [("a", "u1"), ("b", ">f8")]]
    fields = [
        ("x", ">f4"),
        *((f"\u03b1{at}", kinds[at]) for at in random.permutation(6)[:3]),
        ("y", "<i8"),
    ]
    dtype = np.dtype(fields, align=seed % 2 == 0)
    rows = random.integers(0, 120, (30, dtype.itemsize), np.uint8)
    with pytest.warns(UserWarning, match="format 3.0"):
        np.save(tmp_path / "a.npy", rows.view(dtype)[:, 0])
    target = copied(tmp_path / "a.npy", {"outlier": KEEP}, KEEP)
    assert target.read_bytes().endswith(np.c_[rows, KEEP][KEEP].tobytes())
    assert all(np.load(target).dtype.fields[name] == field for name, field in dtype.fields.items())


@pytest.mark.parametrize("count", [b"29", b"31"])
def test_an_array_with_a_wrong_count_is_refused(tmp_path, count):
    np.save(path := tmp_path / "a.npy", POINTS)
    assert "holds 30" in refusal(written(path, path.read_bytes().replace(b"(30,", b"(%b," % count)))


def random_table(random):
    numbers = random.integers(0, 2**31, 30).tolist()
    columns = {
        "never": pa.array([datetime.datetime(9999, 12, 31)] * 30, pa.timestamp("us")),
        "moment": pa.array(numbers, pa.timestamp("ns", "UTC")),
        "unsigned": pa.array([2**63 + n if n % 2 else n for n in numbers], pa.uint64()),
        "money": pa.array(
            [decimal.Decimal(n - 2**30) / 100 for n in numbers], pa.decimal128(12, 2)
        ),
        "kind": pa.array([["tree", None, "roof"][n % 3] for n in numbers]).dictionary_encode(),
        "views": pa.array(
            [[n, None][: n % 3] if n % 5 else None for n in numbers], pa.list_(pa.uint32())
        ),
        "pair": pa.array(
            [{"day": datetime.date(2020, 1, 1 + n % 9), "b": [b"\xff"]} for n in numbers]
        ),
        "tags": pa.array([[("a", n)] for n in numbers], pa.map_(pa.string(), pa.int32())),
        "fixed": pa.array([[1.0, n % 99] for n in numbers], pa.list_(pa.float32(), 2)),
        "nothing": pa.nulls(30),
        "id": pa.array([uuid.UUID(int=n).bytes for n in numbers], pa.binary(16)),
        "outlier": pa.array([n % 2 == 0 for n in numbers]),
    }
    return pa.table(
        dict(zip("xyz", POINTS.T.copy(), strict=True)) | columns, metadata={"crs": "2154"}
    )


@pytest.mark.parametrize("seed", range(16))
def test_parquet_keeps_its_types_and_values(tmp_path, seed):
    random, path = np.random.default_rng(seed), tmp_path / "a.parquet"
    flags = (
        "use_deprecated_int96_timestamps",
        "store_schema",
        "store_decimal_as_integer",
        "use_compliant_nested_type",
        "write_page_index",
        "use_dictionary",
    )
    options = {flag: bool(random.integers(2)) for flag in flags}
    pq.write_table(
        random_table(random), path, 12, compression=random.choice(["zstd", "none"]), **options
    )

    def types(path):
        return [
            (c.physical_type, str(c.logical_type), c.path.removeprefix("original_"))
            for c in pq.ParquetFile(path).schema
        ]

    for keep in (KEEP, KEEP | True):
        target = copied(path, {"outlier": np.arange(30)}, keep)
        assert types(target)[:-1] == types(path)
        for unit in ("us", "ns"):
            before, after = (
                pq.read_table(one, coerce_int96_timestamp_unit=unit) for one in (path, target)
            )
            after = after.drop_columns("outlier").rename_columns(before.column_names)
            assert after.schema == before.schema and after.drop_columns(
                "kind"
            ) == before.drop_columns("kind").filter(keep)
            assert after["kind"].to_pylist() == before["kind"].filter(keep).to_pylist()
        assert (
            pl.read_parquet(target, columns=["outlier"])["outlier"].to_list()
            == np.flatnonzero(keep).tolist()
        )
        large = pq.read_table(
            target, columns=["unsigned"], filters=[("money", "<", decimal.Decimal("0.00"))]
        )
        assert len(large) == sum(value < 0 for value in before["money"].filter(keep).to_pylist())


@pytest.mark.parametrize("moment", ["2020-01-01T00:00:00.123456789", "9999-12-31T00:00:00.000001"])
def test_old_timestamps_reach_another_format_whole(tmp_path, moment):
    table = pa.table({"x": [1.0], "y": [2.0], "when": np.array([moment], "datetime64")})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert str(np.load(copied(tmp_path / "a.parquet", suffix=".npy"))["when"][0]) == moment


def test_pts_gains_and_loses_its_count(tmp_path):
    path = copied(written(tmp_path / "a.csv", "n,x,y,z\n7,1.5,2,3\n"), suffix=".pts")
    assert path.read_text() == "1\n1.5 2.0 3.0 7\n"
    assert copied(path, suffix=".csv").read_text() == "x,y,z,3\n1.5,2.0,3.0,7\n"


def test_spaces_inside_quotes_are_text(tmp_path):
    path = written(tmp_path / "a.csv", 'x, y, n\n1, 2, " a, b"\n3, 4, c\n')
    assert io.read(path).table()["n"].tolist() == [" a, b", "c"]


def test_new_cells_follow_the_manner_of_the_old(tmp_path):
    path = written(tmp_path / "a.txt", '"x" "y" \n1 2 \n3 4\n')
    assert copied(path, {"n": [5, 6]}).read_text() == '"x" "y" "n"\n1 2 5\n3 4 6\n'


def test_a_count_is_found_across_blank_lines(tmp_path):
    path = written(tmp_path / "a.pts", "2\n\n1 2 3\n4 5 6\n")
    assert copied(path, keep=[True, False]).read_text() == "1\n\n1 2 3\n"
