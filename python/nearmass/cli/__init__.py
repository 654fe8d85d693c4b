"""The command line. Exit status: 0, 1 for bad input, 2 for bad usage, 130 on Ctrl-C."""

import json
import math
import os
import sys
from collections.abc import Sequence

from . import _commands
from ._arguments import parse


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    if arguments is None and options.jobs:
        # As a program of its own: lazrs has no other way to cap its threads.
        os.environ["RAYON_NUM_THREADS"] = str(min(options.jobs, os.cpu_count() or 1))
    try:
        summary = getattr(_commands, options.command)(options)
    except KeyboardInterrupt:
        print("nearmass: interrupted", file=sys.stderr)
        return 130
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"nearmass: {' '.join(str(error).splitlines()) or 'out of memory'}", file=sys.stderr)
        return 1
    if options.json:
        # JSON has no infinity.
        print(
            json.dumps(
                {key: None if value == math.inf else value for key, value in summary.items()}
            )
        )
    elif not options.quiet:
        for key, value in summary.items():
            print(f"{key.replace('_', ' ') + ':':<14}{_in_words(key, value)}")
    return 0


def _in_words(key: str, value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, float):
        return f"{value:.2%}" if key.startswith("share") else f"{value:.6g}"
    return f"{value:,}" if type(value) is int else str(value)
