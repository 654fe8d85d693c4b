"""Files as other programs write them, and ours as other programs read them."""

import base64
import json
from pathlib import Path

import duckdb
import laspy
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pye57
import pyproj
import pytest

from nearmass import io, jobs

RANDOM = np.random.default_rng(0)
FIELD = np.c_[RANDOM.uniform(0, 60, (2000, 2)), RANDOM.normal(100, 0.03, 2000)]
FIELD[-5:, 2] += [30, 60, 90, 120, 150]
IS_STRAY = np.arange(2000) >= 1995
TABLE = pa.table(dict(zip("xyz", FIELD.T, strict=True)))
DEGREES = FIELD / [78_700, 111_130, 1] + np.array([-122, 45, 0])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def las_of(points, scale=1e-3, version="1.4"):
    header = laspy.LasHeader(point_format=6, version=version)
    header.scales, header.offsets = np.array([scale, scale, 1e-3]), points.min(axis=0).round()
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    return las


@pytest.mark.parametrize(
    "columns", [[0, 1, 2], pd.Index([0.5, 1.5, 2.5]), pd.MultiIndex.from_product([["a"], [*"xyz"]])]
)
@pytest.mark.parametrize("drop", [False, True])
def test_pandas_reads_new_columns_beside_names_that_are_no_text(columns, drop):
    pd.DataFrame(FIELD, columns=columns).to_parquet("a.parquet")
    jobs.denoise("a.parquet", "b.parquet", columns="all", scores=True, drop=drop)
    frame = pd.read_parquet("b.parquet")
    np.testing.assert_array_equal(frame.iloc[:, :3], FIELD[frame.index])
    assert (frame["outlier_score"] > 1).sum() == (0 if drop else 5)


@pytest.mark.parametrize("store_schema", [False, True])
def test_sparks_schema_lists_every_column(store_schema):
    key, table = (
        "org.apache.spark.sql.parquet.row.metadata",
        TABLE.append_column("outlier", TABLE["x"]),
    )
    fields = [{"name": name, "type": "double", "nullable": True} for name in table.column_names]
    with pq.ParquetWriter("a.parquet", table.schema, store_schema=store_schema) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({key: json.dumps({"type": "struct", "fields": fields})})
    jobs.denoise("a.parquet", "b.parquet", scores=True)
    listed = json.loads(pq.read_metadata("b.parquet").metadata[key.encode()])["fields"]
    assert [field["name"] for field in listed] == pq.read_schema("b.parquet").names
    assert [field["type"] for field in listed[-3:]] == ["short", "double", "short"]


@pytest.mark.parametrize("kind", [pa.list_(pa.float64(), 3), pa.list_(pa.float64())])
def test_coordinates_in_one_list_stay_so_in_parquet_and_part_elsewhere(kind):
    table = pa.table({"n": np.arange(2000), "xyz": pa.array(FIELD.tolist(), kind)})
    pq.write_table(table, "a.parquet")
    jobs.denoise("a.parquet", "b.parquet", drop=True)
    assert pq.read_table("b.parquet")["xyz"].to_pylist() == FIELD[~IS_STRAY].tolist()
    jobs.denoise("a.parquet", "b.ply")
    np.testing.assert_array_equal(io.read("b.ply").points, FIELD)


def test_lists_of_another_length_are_no_coordinates():
    pq.write_table(pa.table({"xyz": [[1.0, 2, 3], [1, 2, 3, 4]]}), "a.parquet")
    with pytest.raises(ValueError, match="three numbers"):
        io.read("a.parquet")


def test_types_that_pyarrow_cannot_write_again_are_refused():
    start = "copy (select random() x, random() y, {} as more from range(99)) to 'a.parquet'"
    duckdb.sql(start.format("[uuid()]"))
    jobs.denoise("a.parquet", "b.parquet")
    assert duckdb.sql("from 'b.parquet'").types[:3] == duckdb.sql("from 'a.parquet'").types
    for value in ("interval 3 day", "3::variant"):
        duckdb.sql(start.format(value))
        with pytest.raises(ValueError, match="type of column 'more'"):
            jobs.denoise("a.parquet", "c.parquet")


def test_a_seabed_that_gets_shallower_rises_and_stays_in_degrees_in_las():
    for name, rise in (("a.csv", 0), ("b.csv", 1)):
        soundings = (DEGREES[:-5] - [0, 0, rise]).round(8)
        pd.DataFrame(soundings, columns=["lon", "lat", "depth"]).round({"depth": 3}).to_csv(
            name, index=False
        )
    assert jobs.compare("a.csv", "b.csv", "c.las", columns=["lat", "lon", "depth"])["rose"] > 1950
    written = io.open("c.las")
    assert written.system.is_geographic and written.load().points[0, 0] < -121


def test_an_encrypted_column_is_refused():
    class Keys(encryption.KmsClient):
        def wrap_key(self, key, _):
            return base64.b64encode(key)

    settings = encryption.EncryptionConfiguration(
        "a", column_keys={"b": ["secret"]}, plaintext_footer=True
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    pq.write_table(
        TABLE.append_column("secret", TABLE["x"]), "a.parquet", encryption_properties=properties
    )
    with pytest.raises(ValueError, match=r"(?i)a\.parquet.*crypt"):
        jobs.denoise("a.parquet", "b.parquet")


@pytest.mark.parametrize(("order", "system"), [([1, 0, 2], 4326), ([0, 1, 2], 32610)])
def test_degrees_that_their_system_does_not_explain_are_refused_even_if_flat(order, system):
    las = las_of(DEGREES[:, order] * [1, 1, 0], 1e-8)
    las.header.add_crs(pyproj.CRS(system))
    las.write("a.las")
    with pytest.raises(ValueError, match=r"seems to hold degrees.*does not fit"):
        jobs.denoise("a.las", "b.las")


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        (["lon", "lat", "depth"], None),
        (["Longitude (deg)", "LATITUDE", "elevation"], None),
        (["lng", "lat", "value"], ["value", "lat", "lng"]),
    ],
)
def test_columns_that_are_named_as_angles_are_measured_in_metres(names, columns):
    pd.DataFrame(DEGREES, columns=names).iloc[:, ::-1].to_csv("a.csv", index=False)
    source = io.open("a.csv", columns)
    gaps = np.linalg.norm(np.diff(source.in_metres(source.load().points), axis=0), axis=1)
    np.testing.assert_allclose(gaps, np.linalg.norm(np.diff(FIELD, axis=0), axis=1), rtol=0.01)
    pd.DataFrame(DEGREES[:, [1, 0, 2]], columns=names).to_csv("swapped.csv", index=False)
    with pytest.raises(ValueError, match="has a latitude of -122"):
        jobs.denoise("swapped.csv", "b.csv", columns=columns)


@pytest.mark.parametrize(
    ("user", "number", "spelling"),
    [("liblas", 2112, "to_wkt"), ("LASF_Projection", 4224, "to_wkt"), ("PDAL", 4225, "to_json")],
)
def test_a_system_is_read_wherever_pdal_reads_it(user, number, spelling):
    las = las_of(FIELD)
    las.vlrs.append(laspy.VLR(user, number, "", getattr(pyproj.CRS(2992), spelling)().encode()))
    las.write("a.las")
    assert io.open("a.las").system.horizontal_unit == pytest.approx(0.3048)


def test_ranges_in_a_header_hold_after_points_are_dropped():
    las = las_of(FIELD, version="1.5")
    las.add_extra_dim(laspy.ExtraBytesParams("height", "f8"))
    las.gps_time, las.height = np.arange(2000.0) + 1, FIELD[:, 2]
    las.write("a.las")
    jobs.denoise("a.las", "b.las", drop=True)
    written = laspy.read("b.las")
    assert (written.header.min_gps_time, written.header.max_gps_time) == (1, 1995)
    assert written.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0].max is None


@pytest.mark.parametrize(("brightest", "factor"), [(255, 257), (4095, 1)])
def test_colours_of_one_byte_fill_the_16_bits_of_las(brightest, factor):
    colour = np.linspace(0, brightest, 2000).astype(int)
    frame = pd.DataFrame(FIELD.round(3), columns=[*"xyz"]).assign(red=colour, green=0, blue=1)
    frame.to_csv("a.csv", index=False)
    jobs.denoise("a.csv", "b.las")
    np.testing.assert_array_equal(laspy.read("b.las").red, colour * factor)


def test_an_e57_scan_reaches_las_with_its_intensity_and_its_origin():
    local, intensity = FIELD - FIELD[0], np.linspace(0.1, 0.6, 2000).astype("f4")
    fields = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), local.T, strict=True))
    with pye57.E57("a.e57", "w") as file:
        pose = {"rotation": np.eye(4)[0], "translation": FIELD[0]}
        file.write_scan_raw(fields | {"intensity": intensity}, **pose)
    jobs.denoise("a.e57", "b.las")
    written = laspy.read("b.las")
    np.testing.assert_allclose(written.xyz, FIELD, atol=1e-4)
    np.testing.assert_allclose(written.intensity, np.linspace(0, 65535, 2000), atol=1)
    np.testing.assert_array_equal(written.original_intensity, intensity)


@pytest.mark.parametrize("scale", [0.01, 1, 300])
def test_single_precision_is_rounded_no_more_than_its_largest_coordinate(scale):
    points = ((FIELD - FIELD.mean(axis=0)) * scale).astype("f4")
    np.save("a.npy", points)
    jobs.denoise("a.npy", "b.las")
    assert (abs(laspy.read("b.las").xyz - points) <= np.spacing(abs(points).max(axis=0))).all()


@pytest.mark.parametrize("separator", [" ", ","])
def test_rows_that_end_in_lists_are_read_and_kept_whole(separator):
    rows = [[n, *FIELD[n].round(3), 9, 9, 9, 0.5, *[4, 17] * (2 + n % 7)] for n in range(2000)]
    lines = [separator.join(map(str, row)) for row in rows]
    Path("a.txt").write_text(
        "\n".join(["# a list of points", "# id, X, Y, Z, track[]", *lines, ""])
    )
    jobs.denoise("a.txt", "b.txt", columns=[1, 2, 3], drop=True)
    assert Path("b.txt").read_text().splitlines()[2:] == lines[:-5]
    assert io.read("a.txt", [1, 2, 3]).table()["8"][0] == separator.join(["4", "17", "4", "17"])


def test_compressed_splats_are_refused_by_name():
    head = "ply\nformat ascii 1.0\nelement vertex 1\nproperty uint packed_position\nend_header\n"
    Path("a.ply").write_text(head + "7\n")
    with pytest.raises(ValueError, match="compressed Gaussian splats"):
        io.open("a.ply", "all")
