"""Which code serves which extension. A format's libraries are imported only when it is used."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from .._extras import needs


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    reader: str
    """The `Source` that reads and rewrites it."""
    creator: str | None = None
    """The function that writes it from another format."""

    def part(self, which: Literal["reader", "creator"]) -> Any:
        module, _, name = getattr(self, which).rpartition(".")
        with needs("io"):
            return getattr(import_module(f".{module}", __package__), name)


LAS = Format("LAS", (".las", ".laz"), "_las.source.LasSource", "_las.create.create")
PLY = Format("PLY", (".ply",), "_ply.source.open_ply", "_ply.create.create")
PCD = Format("PCD", (".pcd",), "_pcd.source.open_pcd", "_pcd.create.create")
TEXT = Format(
    "text",
    (".csv", ".tsv", ".xyz", ".txt", ".pts", ".asc"),
    "_text.source.TextSource",
    "_text.create.create",
)
NPY = Format("NPY", (".npy",), "_npy.NpySource", "_npy.create")
PARQUET = Format(
    "Parquet", (".parquet",), "_parquet.source.ParquetSource", "_parquet.create.create"
)
SWEEP = Format("raw sweep", (".bin",), "_sweep.SweepSource", "_sweep.create")
OFF = Format("OFF", (".off",), "_off.OffSource")
E57 = Format("E57", (".e57",), "_e57.E57Source")

FORMATS = {
    suffix: kind
    for kind in (LAS, PLY, PCD, TEXT, NPY, PARQUET, SWEEP, OFF, E57)
    for suffix in kind.suffixes
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(
            f"{path} has no known extension: use one of {' '.join(FORMATS)}. For another format, "
            "load it in Python and pass its (n, d) array, as in nearmass.outliers(points)"
        )
    return FORMATS[path.suffix.lower()]
