import struct

import laspy
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from nearmass import io
from support import uniform

POINTS = [[1.5, 2.25, 3.0], [4.5, -5.0, 6.125], [1000.5, 8.0, 9.0]]
CLEAN = "x,y,z,name\n1.5,2.25,3,a\n4.5,-5,6.125,b\n1000.5,8,9,c\n"
MARKS = {"outlier": [False, True, False]}

TABLES = {
    "clean": CLEAN,
    "crlf and a byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "  \t "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "capitals and units": CLEAN.replace("x,y,z", "X (m),Y [m], Z"),
    "CloudCompare": "//X Y Z\n3\n1.5 2.25 3\n4.5 -5 6.125\n1000.5 8 9",
    "NumPy header": "# x y z\n1.5 2.25 3\n4.5 -5 6.125\n1000.5 8 9\n",
    "title and empty rows": 'Survey "7, 2024\n\n' + CLEAN.replace("a\n", "a\n\n,,,\n") + "\n",
    "comments": "# made in 2024\n" + CLEAN.replace("b\n", "b\n# 7,7,7,gone\n"),
    "units row": CLEAN.replace("name\n", "name\nm,m,m,\n"),
    "no header": "1.5,2.25,3\n4.5,-5,6.125\n1000.5,8,9\n",
    "no header, decimal commas": "1,5 2,25 3\n4,5 -5 6,125\n1000,5 8 9\n",
    "text first": 'id,z,y,x\n#1,3,2.25,1.5\n"two\nlines, ""quoted""",6.125,-5,4.5\n=A,9,8,1000.5\n',
    "no units": CLEAN.replace("name\n", "name\n-,-,-,-\n"),
    "numbers in text": CLEAN.replace(",", "\t").replace("b", "Road 12 or 13"),
    "pandas": "0,1,2\n1.5,2.25,3\n4.5,-5,6.125\n1000.5,8,9\n",
    "spaced units": "X (m) Y (m) Z (m)\n1.5 2.25 3\n4.5 -5 6.125\n1000.5 8 9\n",
    "ids like comments": "id,x,y,z\n#1,1.5,2.25,3\n#2,4.5,-5,6.125\n#3,1000.5,8,9\n",
    "short row": CLEAN.replace(",b", ""),
    "Latin-1": CLEAN.replace(",b", ",\udce9"),
}


def text_file(folder, text, name="in.csv"):
    (folder / name).write_bytes(text.encode("utf-8", "surrogateescape"))
    return folder / name


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_tables_as_people_save_them(tmp_path, text):
    source = io.read(text_file(tmp_path, text))
    assert source.points.tolist() == POINTS
    source.write(tmp_path / "same.csv")
    assert (tmp_path / "same.csv").read_bytes() == (tmp_path / "in.csv").read_bytes()

    source.write(tmp_path / "out.csv", MARKS)
    before, after = ((tmp_path / name).read_bytes().splitlines() for name in ("in.csv", "out.csv"))
    assert all(new.startswith(old) for old, new in zip(before, after, strict=True))
    marked = io.read(
        tmp_path / "out.csv", [*source.columns, "3" if source.names[0] == "0" else "outlier"]
    )
    assert marked.points.tolist() == np.column_stack([POINTS, [0, 1, 0]]).tolist()

    source.write(tmp_path / "less.csv", keep=[True, False, True])
    assert io.read(tmp_path / "less.csv").points.tolist() == POINTS[::2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("east,north\n1,2\n", "'east', 'north'"),
        ("1,2,3,4\n5,6,7,8\n", "'0', '1', '2', '3'"),
        ("x,y,elevation\n1,2,3\n", "may be a height"),
        ("x,y,z_m\n1,2,3\n", "may be a height"),
        (",0,1\n0,1.5,2\n", "'', '0', '1'"),
        ("1,2,0\n" * 5 + "3,4,1\n", "only 0 and 1"),
        ("x,X,y\n1,2,3\n", "several columns"),
        ("x,y\n1,2\nabout 3,4\n", "line 3, column 'x' holds 'about 3'"),
        ("x,y\n1,2\n1,000.5,4\n7,8\n", "line 3 has 3 cells"),
        ("x;y\n1,000;2\n3;4\n", "thousands"),
        ("x;y\n1.000,5;2\n3;4\n", "thousands"),
        ('x,y,n\n1,2,"a\n3,4,b\n', "quote"),
        ("x,y\n", "no rows"),
        ("", "empty"),
        ("x\0,\0y\0", "UTF-16"),
    ],
)
def test_ambiguous_tables_are_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        io.read(text_file(tmp_path, text))


def test_missing_coordinates_keep_their_place(tmp_path):
    source = io.read(text_file(tmp_path, "x,y,n\nNA,,a\n1,2,b\n#DIV/0!,3,c\n4\n5,6,e\n"))
    assert np.isfinite(source.points).all(axis=1).tolist() == [False, True, False, False, True]


def test_chosen_columns(tmp_path):
    path = text_file(tmp_path, "Title\nEast;north;t\n1;2;3\n")
    assert (
        io.read(path, ["t", "east"]).points.tolist()
        == io.read(path, [2, 0]).points.tolist()
        == [[3, 1]]
    )
    assert io.read(text_file(tmp_path, "1 2 3 255 0 0\n", "in.XYZ")).points.tolist() == [[1, 2, 3]]


def records(order="<"):
    types = [(name, f"{order}f8") for name in "xyz"] + [
        ("outlier", f"{order}i2"),
        ("w", f"{order}f4"),
    ]
    table = np.zeros(3, types)
    table["x"], table["y"], table["z"] = (uniform(3, 3) * [1e-12, 1, 7e6]).T
    table["outlier"], table["w"] = [-7, 8, 9], [0.1, 1e-20, 3]
    return table


def ply(path, encoding, faces=False):
    table = records(">" if "big" in encoding else "<")
    properties = zip(["double"] * 3 + ["short", "float"], table.dtype.names, strict=True)
    header = f"ply\nformat {encoding} 1.0\ncomment by us\nelement vertex 3\n"
    header += "".join(f"property {kind} {name}\n" for kind, name in properties)
    header += "element face 1\nproperty list uchar int vertex_indices\n" * faces + "end_header\n"
    body = (
        table.tobytes() + struct.pack(">B3i" if "big" in encoding else "<B3i", 3, 0, 1, 2) * faces
    )
    if encoding == "ascii":
        body = (
            "".join(" ".join(map(str, row)) + "\n" for row in table).encode() + b"3 0 1 2\n" * faces
        )
    path.write_bytes(header.encode() + body)


def pcd(path, encoding):
    table = records()
    cloud = PointCloud.from_points(
        [table[name] for name in table.dtype.names],
        table.dtype.names,
        [table.dtype[i] for i in range(5)],
    )
    cloud.save(path, encoding)
    if encoding == Encoding.ASCII:
        rows = "".join(" ".join(map(str, row)) + "\n" for row in table)
        path.write_text("# by us\n" + cloud.metadata.compose_header(encoding) + rows)


WRITERS = {
    "ascii.ply": lambda path: ply(path, "ascii"),
    "little.ply": lambda path: ply(path, "binary_little_endian"),
    "big.ply": lambda path: ply(path, "binary_big_endian"),
    "ascii.pcd": lambda path: pcd(path, Encoding.ASCII),
    "binary.pcd": lambda path: pcd(path, Encoding.BINARY),
    "packed.pcd": lambda path: pcd(path, Encoding.BINARY_COMPRESSED),
    "records.npy": lambda path: np.save(path, records()),
    "table.parquet": lambda path: pq.write_table(
        pa.table({name: records()[name].copy() for name in records().dtype.names}), path
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("suffix", [None, ".ply", ".pcd", ".npy", ".parquet", ".csv"])
@pytest.mark.parametrize("keep", [None, [True, False, True]])
def test_every_column_survives(tmp_path, name, suffix, keep):
    WRITERS[name](path := tmp_path / name)
    target = tmp_path / f"out{suffix or path.suffix}"
    io.read(path).write(target, {**MARKS, "score": [0.5, np.nan, 1 / 3]}, keep=keep)
    table, rows = io.read(target).table(), keep or slice(None)
    assert list(table) == ["x", "y", "z", "original_outlier", "w", "outlier", "score"]
    for old, new in zip(records().dtype.names, table, strict=False):
        expected = records()[old][rows]
        np.testing.assert_array_equal(table[new].astype(expected.dtype), expected)
        assert suffix == ".csv" or table[new].dtype.str[1:] == expected.dtype.str[1:]
    np.testing.assert_array_equal(table["score"], np.array([0.5, np.nan, 1 / 3])[rows])
    assert suffix or (b"by us" in path.read_bytes()) == (b"by us" in target.read_bytes())


@pytest.mark.parametrize("name", WRITERS)
def test_files_that_end_early_are_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(
        content[: content.rindex(b"\n", 0, -1) + 1] if "ascii" in name else content[:-30]
    )
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        io.read(path)


@pytest.mark.parametrize("name", ["ascii", "binary_big_endian", "off"])
def test_faces_stay(tmp_path, name):
    path = tmp_path / ("in.off" if name == "off" else "in.ply")
    path.write_text("OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n") if name == "off" else ply(
        path, name, True
    )
    io.read(path).write(tmp_path / "out.ply", MARKS)
    assert trimesh.load(tmp_path / "out.ply", process=False).faces.tolist() == [[0, 1, 2]]
    for target, keep in (("less.ply", [1, 0, 1]), ("out.csv", None)):
        with pytest.raises(ValueError, match="faces"):
            io.read(path).write(tmp_path / target, keep=keep)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_plain_arrays_keep_their_type(tmp_path, dtype):
    np.save(tmp_path / "in.npy", X := np.arange(15, dtype=dtype).reshape(3, 5))
    source = io.read(tmp_path / "in.npy", "all")
    source.write(tmp_path / "out.npy", MARKS)
    np.testing.assert_array_equal(source.points, X)
    np.testing.assert_array_equal(
        np.load(tmp_path / "out.npy"), np.c_[X, dtype([0, 1, 0])], strict=True
    )


def test_text_stays_text_in_another_format(tmp_path):
    table = pa.table(
        {"X": [1.0, None], "Y": [2, 3], "=name": ["=1+1", "007"]}, metadata={"crs": "2154"}
    )
    pq.write_table(table, tmp_path / "in.parquet")
    source = io.read(tmp_path / "in.parquet")
    source.write(tmp_path / "out.parquet", {"outlier": [1, 0]})
    assert (
        pq.read_table(tmp_path / "out.parquet")
        .drop_columns("outlier")
        .equals(table, check_metadata=True)
    )
    source.write(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "X,Y,'=name\n1.0,2,'=1+1\nnan,3,007\n"


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 1), ("1.4", 7)])
def test_las_flags_and_odd_headers_survive(tmp_path, version, point_format):
    las = laspy.create(point_format=point_format, file_version=version)
    las.add_extra_dim(
        laspy.ExtraBytesParams(
            "outlier_score", "i2", scales=np.array([0.5]), offsets=np.array([1.0])
        )
    )
    las.x, las.y, las.z = np.transpose(POINTS)
    las.classification, las.withheld, las.outlier_score = [2, 31, 5], [0, 1, 1], [1.5, 2, 3]
    las.header.system_identifier = "scanner ?"
    las.write(path := tmp_path / "in.las")
    path.write_bytes(path.read_bytes().replace(b"scanner ?", b"scanner \xe9"))

    marks, scores = np.array(MARKS["outlier"], bool), np.array([7.0, 8, 9])

    def changes(a, b):
        return io.Changes({"outlier_score": scores[a:b]}, reclassify=marks[a:b], new_class=18)

    with (tmp_path / "out.laz").open("wb") as file:
        io.open(path).copy_to(file, "out.laz", changes)
    out = laspy.read(tmp_path / "out.laz")
    assert list(out.classification) == [2, 18, 5] and list(out.original_class) == [2, 31, 5]
    assert list(out.withheld) == [0, 1, 1] and list(out.original_outlier_score) == [1.5, 2, 3]
    assert b"scanner \xe9" in (tmp_path / "out.laz").read_bytes()


def test_missing_categories_and_the_pandas_index_survive(tmp_path):
    kinds, big = pd.Categorical(["tree", None, "roof"]), pd.array([2**60 + 1, None, 3])
    frame = pd.DataFrame(POINTS, range(7, 10), list("xyz")).assign(kind=kinds, big=big)
    frame.to_parquet(tmp_path / "in.parquet")
    source = io.read(tmp_path / "in.parquet")
    source.write(tmp_path / "less.parquet", keep=[False, True, True])
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "less.parquet"), frame[1:], check_index_type=False
    )
    source.write(tmp_path / "out.csv")
    rows = (tmp_path / "out.csv").read_text().splitlines()
    assert rows[1].endswith(f"tree,{2**60 + 1}") and rows[2].endswith("6.125,,")


def test_ply_as_other_programs_write_it(tmp_path):
    vertex = "element vertex 1\nproperty float X\nproperty float32 Y\nproperty float Z\n"
    rest = "element face 0\nelement camera 1\nproperty int w\nend_header\n"
    path, tail = tmp_path / "in.ply", struct.pack("<i", 640) + b"\n"
    header = f"ply\nformat binary_little_endian 1.0\n{vertex}{rest}".encode()
    path.write_bytes(header + struct.pack("<3f", 1, 2, 3) + tail)
    io.read(path).write(tmp_path / "out.ply", {"outlier": [True]})
    assert (tmp_path / "out.ply").read_bytes().endswith(struct.pack("<3fB", 1, 2, 3, 1) + tail)
    path.write_text(f"ply\nformat ascii 1.0\n{vertex}{rest}5399999.868 2 3\n640\n")
    assert io.read(path).points.tolist() == [[5399999.868, 2, 3]]


def test_las_1_0(tmp_path):
    las = laspy.create(point_format=1, file_version="1.1")
    las.x, las.y, las.z = np.transpose(POINTS)
    las.write(path := tmp_path / "in.las")
    path.write_bytes(path.read_bytes()[:25] + b"\0" + path.read_bytes()[26:])
    io.read(path).write(tmp_path / "out.laz")
    np.testing.assert_array_equal(io.read(tmp_path / "out.laz").points, las.xyz)


@pytest.mark.parametrize("version", [".5", "0.6", ".7"])
def test_pcd_of_earlier_versions_with_loose_blanks(tmp_path, version):
    header = f"# bunny\nVERSION {version}\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
    rows = "1.5 2.25 3 \n4.5\t-5  6.125\r\n 1000.5 8 9\n\n"
    (path := tmp_path / "in.pcd").write_text(
        f"{header}WIDTH 3\nHEIGHT 1\nPOINTS 3\nDATA ascii\n{rows}"
    )
    io.read(path).write(tmp_path / "out.pcd", MARKS)
    assert io.read(tmp_path / "out.pcd").points.tolist() == POINTS
    assert (tmp_path / "out.pcd").read_text().startswith("# bunny\n")


def test_a_row_of_totals_is_not_taken_for_a_point(tmp_path):
    rows = "name,x,y\na,1.5,2\nb,4,-5\nc,1,1\n"
    (path := tmp_path / "in.csv").write_text(f"{rows}Total,6.5,-2\n")
    with pytest.raises(ValueError, match="line 5 holds the columns' totals"):
        io.read(path)
    for last, point in (("total,6.5,3", [6.5, 3]), ("d,6.5,-2", [6.5, -2])):
        path.write_text(rows + last)
        assert io.read(path).points[-1].tolist() == point
