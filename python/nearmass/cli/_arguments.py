"""The options of each command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .._convert import Keep
from .._core import VERSION

_FORMATS = "a LAS, LAZ, PLY, PCD, CSV, TSV, XYZ, TXT, NPY, Parquet or OFF file"


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser, and that of each command."""
    parser = argparse.ArgumentParser(
        "nearmass", description="Finds the signal in a noisy point cloud, and its shape."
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
    demo.add_argument(
        "-o", "--output", type=Path, default=Path("demo.png"), help="the picture (demo.png)"
    )

    denoise = command(
        "denoise", "mark the outliers by their distance to measure", "scan.laz -o clean.laz"
    )
    denoise.add_argument(
        "inputs",
        metavar="IN",
        type=Path,
        nargs="+",
        help=f"{_FORMATS}; several are tiles of one cloud",
    )
    denoise.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="a file, or a folder for tiles"
    )
    denoise.add_argument("--q", type=_count, default=20, help="neighbours of each point (20)")
    denoise.add_argument(
        "--keep", type=_keep, default="auto", help="a count, a share such as 0.98, or auto (auto)"
    )
    denoise.add_argument(
        "--drop", action="store_true", help="delete the outliers instead of marking them"
    )
    denoise.add_argument(
        "--scores", action="store_true", help="add the distance to measure as outlier_score"
    )
    denoise.add_argument(
        "--ignore-class",
        type=_classes,
        action="extend",
        nargs="+",
        default=[],
        metavar="CLASS",
        help="LAS classes to leave unchanged and out of all neighbourhoods",
    )
    denoise.add_argument(
        "--noise-class", type=int, choices=(7, 18), default=7, help="the LAS class of outliers (7)"
    )
    denoise.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask scheduler to use instead of a local cluster"
    )

    fit = command(
        "fit",
        "fit the shape as k balls or ellipsoids",
        "scan.laz --k 2000 --q 20 --keep 0.98 -o shape.npz",
    )
    fit.add_argument("input", metavar="IN", type=Path, help=_FORMATS)
    fit.add_argument(
        "-o", "--output", metavar="MODEL.npz", type=Path, required=True, help="the model file"
    )
    fit.add_argument("--k", type=_count, required=True, help="the most pieces")
    fit.add_argument("--q", type=_count, required=True, help="neighbours of each centre")
    fit.add_argument(
        "--keep", type=_keep, default=1.0, help="a count, a share such as 0.98, or auto (1.0)"
    )
    fit.add_argument(
        "--ellipsoids", action="store_true", help="fit ellipsoids (k-PLM) instead of balls (k-PDTM)"
    )
    fit.add_argument("--seed", type=int, metavar="N", help="makes the fit repeatable")

    score = command(
        "score",
        "add a model's outlier_score, cell and outlier to each point",
        "shape.npz scan.laz -o scored.laz",
    )
    score.add_argument("model", metavar="MODEL.npz", type=Path, help="a file that fit wrote")
    score.add_argument("input", metavar="IN", type=Path, help=_FORMATS)
    score.add_argument(
        "-o", "--output", metavar="OUT", type=Path, required=True, help="the file to write"
    )

    for each in (denoise, fit):
        each.add_argument("--plot", metavar="PNG", type=Path, help="also draw the result")
    for each in (denoise, fit, score):
        each.add_argument(
            "--columns",
            type=lambda text: text.split(","),
            action="extend",
            nargs="+",
            metavar="NAME",
            help="the coordinates, by name or by position from 0 (x,y,z)",
        )
    for each in (demo, denoise, fit, score):
        each.add_argument("--jobs", type=_jobs, metavar="N", help="the most threads (all cores)")
        each.add_argument("--force", action="store_true", help="replace files that exist")
        each.add_argument("--quiet", action="store_true", help="print nothing but errors")
        each.add_argument("--json", action="store_true", help="print the summary as JSON")

    return parser, commands.choices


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
