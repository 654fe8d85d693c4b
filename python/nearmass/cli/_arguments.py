"""The options of each command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._convert import Keep
from .._core import VERSION
from ..jobs._placing import as_bytes

_INPUTS = (
    "LAS, LAZ, E57, PLY, PCD, text (CSV, TSV, XYZ, TXT, PTS, ASC), NPY, Parquet, OFF or "
    "raw sweeps (BIN); several files are one cloud"
)
_OUTPUT = "a file, or a folder for several inputs"
_POINT: dict[str, Any] = {"type": float, "nargs": 3, "metavar": ("X", "Y", "Z")}
_KEEP = "the points that are signal: a count, a share such as 0.98, or auto (auto)"


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser, and that of each command."""
    parser = argparse.ArgumentParser(
        "nearmass",
        description="Finds the signal in a noisy point cloud, and its shape.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"nearmass {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, example: str) -> argparse.ArgumentParser:
        description, epilog = f"{purpose.capitalize()}.", f"example:\n  nearmass {name} {example}"
        return commands.add_parser(
            name,
            help=purpose,
            description=description,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    demo = command("demo", "draw what nearmass does, on a noisy infinity symbol", "-o demo.png")
    denoise = command("denoise", "mark the noise, or drop it", "scan.laz -o clean.laz")
    fit = command("fit", "fit the shape as balls or ellipsoids", "scan.laz -o shape.npz --topology")
    score = command(
        "score",
        "add a model's outlier_score, cell and outlier to each point",
        "shape.npz scan.laz -o scored.laz",
    )
    compare = command(
        "compare",
        "add the signed distance from an earlier scan, and whether it is a change",
        "2024.laz 2026.laz -o change.laz --plot change.png",
    )
    features = command(
        "features", "add normals, linearity, planarity and scattering", "scan.laz -o out.laz"
    )
    demo.add_argument(
        "-o", "--output", type=Path, default=Path("demo.png"), help="the picture (demo.png)"
    )
    _add_denoise_options(denoise)
    _add_fit_options(fit)
    score.add_argument("model", metavar="MODEL.npz", type=Path, help="a file that fit wrote")
    compare.add_argument("before", metavar="BEFORE", type=Path, help="the earlier scan")
    compare.add_argument(
        "after", metavar="AFTER", type=Path, help="the later scan, which is written again"
    )
    compare.add_argument("--plot", metavar="PNG", type=Path, help="also draw the rises and falls")
    features.add_argument(
        "--q",
        type=_count_or_auto,
        default="auto",
        help="neighbours of each point (auto: 20, and more on a scan line)",
    )
    features.add_argument(
        "--viewpoint",
        **_POINT,
        help="the place that the normals face (that of a sweep or organised PCD file, or else up)",
    )
    for each in (score, compare, features):
        each.add_argument("-o", "--output", metavar="OUT", required=True, help=_OUTPUT)
    for each in (denoise, fit, score, features):
        each.add_argument("inputs", metavar="IN", type=Path, nargs="+", help=_INPUTS)
    for each in (denoise, fit, score, compare, features):
        _add_input_options(each)
    for each in commands.choices.values():
        each.add_argument("--jobs", type=_jobs, metavar="N", help="the most threads (all cores)")
        each.add_argument("--force", action="store_true", help="replace files that exist")
        each.add_argument("--quiet", action="store_true", help="print nothing but errors")
        each.add_argument("--json", action="store_true", help="print the summary as JSON")
    return parser, commands.choices


def _add_denoise_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", required=True, help=_OUTPUT)
    add("--q", type=_count_or_auto, default="auto", help="neighbours of each point (auto: 20)")
    add("--keep", type=_keep, default="auto", help=_KEEP)
    add(
        "--score",
        choices=("local", "dtm"),
        default="local",
        help="judge a point by its surroundings, or by the plain distance to measure (local)",
    )
    add(
        "--threshold",
        type=float,
        metavar="T",
        help="mark the scores above T (1); with --score dtm it is in metres, or in the unit of "
        "a file that states no coordinate system",
    )
    add(
        "--viewpoint",
        **_POINT,
        help="the place from which one scan was taken, to mark snow, fog and veils too "
        "(that of a .bin sweep or an organised PCD file)",
    )
    add("--each", action="store_true", help="take every input as a cloud of its own")
    add(
        "--drop",
        action="store_true",
        help="delete the points instead of marking them; withheld points and classes 7 and 18 stay",
    )
    add("--scores", action="store_true", help="add the columns outlier_score and outlier_reason")
    add(
        "--ignore-class",
        type=_classes,
        action="extend",
        nargs="+",
        default=[],
        metavar="CLASS",
        help="more LAS classes to leave unchanged and out of all neighbourhoods",
    )
    add("--noise-class", type=int, choices=(7, 18), default=7, help="the LAS class of noise (7)")
    add(
        "--plot",
        metavar="FILE",
        type=Path,
        help="also draw where the marks are: as .png, or as .html to turn and zoom",
    )


def _add_fit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="MODEL.npz", type=Path, required=True, help="the model file")
    add("--k", type=_count_or_auto, default="auto", help="the most pieces (auto)")
    add("--q", type=_count_or_auto, default="auto", help="neighbours of each centre (auto)")
    add("--keep", type=_keep, default="auto", help=_KEEP)
    add("--ellipsoids", action="store_true", help="fit ellipsoids (k-PLM), not balls (k-PDTM)")
    add("--max-iter", type=_count, metavar="N", help="the most passes (until the cost settles)")
    add("--seed", type=int, metavar="N", help="makes the fit repeatable")
    add("--topology", action="store_true", help="count the components, loops and voids")
    add("--mesh", metavar="PLY", type=Path, help="also write the pieces as surfaces")
    add("--plot", metavar="PNG", type=Path, help="also draw the points and the pieces")


def _add_input_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--columns",
        type=lambda text: text.split(","),
        action="extend",
        nargs="+",
        metavar="NAME",
        help="the coordinates: names, positions from 0, or all (x,y,z)",
    )
    add(
        "--memory",
        type=_size,
        metavar="SIZE",
        help="the most for all processes, such as 2GB; a larger cloud is done in parts "
        "(70%% of what is free)",
    )
    add("--scheduler", metavar="ADDRESS", help="do the work on this Dask scheduler's cluster")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    options = build_parser()[0].parse_args(arguments)
    for name in ("columns", "ignore_class"):
        if groups := getattr(options, name, None):
            setattr(options, name, [item for group in groups for item in group])
    return options


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(text)


def _count_or_auto(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else _count(text)


def _size(text: str) -> float | None:
    try:
        return as_bytes(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a size such as 2GB, got {text!r}") from None


def _jobs(text: str) -> int | None:
    return None if text == "-1" else _count(text)


def _keep(text: str) -> Keep:
    if text.lower() == "auto":
        return "auto"
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a count, a share or auto, got {text!r}"
        ) from None


def _classes(text: str) -> list[int]:
    if not all(part.isdecimal() and int(part) < 256 for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"expected classes from 0 to 255, got {text!r}")
    return [int(part) for part in text.split(",")]
