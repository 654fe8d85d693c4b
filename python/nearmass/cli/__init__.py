"""The command line.

Exit status: 0, 1 for bad input, 2 for bad usage, 130 on Ctrl-C, 143 on SIGTERM, 129 on SIGHUP.
"""

import json
import math
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from .._files import STOP_SIGNALS
from . import _commands
from ._arguments import parse


class _Stopped(KeyboardInterrupt):
    """Each such signal unwinds a job as Ctrl-C does, so that it clears up after itself."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    if arguments is None:
        # The signals are ours to handle only as a program of its own.
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, _stop)
    try:
        summary = getattr(_commands, options.command)(options)
    except KeyboardInterrupt as stop:
        # After SIGHUP there may be no terminal to tell.
        with suppress(OSError):
            print("nearmass: interrupted", file=sys.stderr)
        return 128 + int(stop.args[0] if isinstance(stop, _Stopped) else signal.SIGINT)
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"nearmass: {' '.join(str(error).splitlines()) or 'out of memory'}", file=sys.stderr)
        return 1
    if options.json:
        # JSON has no infinity.
        finite = {key: None if value == math.inf else value for key, value in summary.items()}
        print(json.dumps(finite))
    elif not options.quiet:
        width = 2 + max(map(len, summary))
        for key, value in summary.items():
            print(f"{key.replace('_', ' ') + ':':<{width}}{_in_words(key, value)}")
    return 0


def _stop(number: int, _: object) -> NoReturn:
    # A second signal must not break off the clearing up.
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(number)


def _in_words(key: str, value: object) -> str:
    if value is None or value == {}:
        return "none"
    if isinstance(value, dict):
        kind = "of class " if key.endswith("class") else ""
        return ", ".join(f"{n:,} {kind}{name}".replace("_", " ") for name, n in value.items())
    if key == "viewpoint_used":
        return f"for {value:,} {'cloud' if value == 1 else 'clouds'}"
    if key == "viewpoint_not_used" and isinstance(value, list):
        return f"{', '.join(value)} (it does not fit, or --each is missing)"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.2%}" if key.startswith("share") else f"{value:.6g}"
    return f"{value:,}" if type(value) is int else str(value)
