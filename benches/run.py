"""Times nearmass beside its peers, checks that the answers agree, and prints the ratios.

Each program runs in a process of its own, and the least of several runs counts. A peer is
stopped once it is well behind the fastest peer so far.
"""

import argparse
import csv
import multiprocessing
import os
import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import clouds
import contenders
from grid import SUITES, Cell

SECONDS_OF_REPEATS = 0.6
LONGEST_REPEATED = 8.0


def serve(connection):
    """Does the jobs that arrive: first one run, then more on request."""
    while True:
        try:
            job, who, paths, options = connection.recv()
        except EOFError:
            return
        arrays = {name: np.load(path) for name, path in paths.items()}
        work, answer = getattr(contenders, job)(who, **arrays, **options)
        connection.send("ready")
        times, found = [], None
        while len(times) < 2 or (sum(times) < SECONDS_OF_REPEATS and len(times) < 200):
            start = time.perf_counter()
            result = work()
            times.append((time.perf_counter() - start) / getattr(result, "share", 1))
            found = answer(result) if answer and found is None else found
            del result
            if len(times) == 1:
                connection.send(times[0])
                if not connection.recv():
                    break
        connection.send((min(times), found))
        del work, answer, arrays


class Workers:
    def __init__(self):
        self.running = {}

    def close(self):
        """Tells the workers to end. Python waits for them at exit, even after an error."""
        for _, connection in self.running.values():
            connection.close()

    def time(self, who, request, best=np.inf):
        """The least time and the answer; infinity for a program far behind `best`."""
        if who not in self.running:
            ours, theirs = multiprocessing.Pipe()
            # Not a daemon: scikit-learn would fall back to one thread in it.
            process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,))
            process.start()
            theirs.close()
            self.running[who] = process, ours
        process, connection = self.running[who]
        connection.send(request)
        connection.recv()
        if not connection.poll(None if best == np.inf else 1.1 * best + 0.3):
            process.kill()
            del self.running[who]
            return np.inf, None
        first = connection.recv()
        connection.send(first < min(1.3 * best + 0.02, LONGEST_REPEATED))
        return connection.recv()


def measure(cell: Cell, workers: Workers, folder: Path) -> dict:
    def request(who, cloud):
        paths = {}
        for name, spec in (("X", cloud), ("Q", cell.queries)):
            if spec:
                paths[name] = folder / f"{'-'.join(map(str, spec))}.npy"
                if not paths[name].exists():
                    np.save(paths[name], clouds.make(*spec))
        return cell.job, who, paths, cell.options

    ours, expected = workers.time(cell.ours, request(cell.ours, cell.cloud))
    best, fastest, verdict = np.inf, "", "-"
    for peer in cell.peers:
        seconds, found = workers.time(peer, request(peer, cell.peer_cloud or cell.cloud), best)
        best, fastest = min((best, fastest), (seconds, peer))
        if not (found is None or expected is None or cell.peer_cloud or verdict.startswith("NO")):
            verdict = "yes" if np.allclose(found, expected, rtol=1e-6, atol=0) else f"NO ({peer})"
    return {
        "cell": cell.name,
        "ours_ms": f"{float(f'{1e3 * ours:.3g}'):g}",
        "peer": fastest,
        "peer_ms": f"{float(f'{1e3 * best:.3g}'):g}",
        "ratio": f"{best / ours:.2f}",
        "target": f"{cell.target:.3g}" if cell.target else "",
        "agree": verdict,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="a regular expression for the cells' names")
    parser.add_argument("--csv", type=Path, help="also write the rows to this file")
    arguments = parser.parse_args()

    # The peers get the same threads, and the matrix kernels that suit this processor.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(contenders.THREADS)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)

    rows = []
    for suite in arguments.suites or SUITES:
        with tempfile.TemporaryDirectory() as folder, closing(Workers()) as workers:
            for cell in SUITES[suite]():
                is_absent = "." in cell.cloud[0] and not (clouds.DATA / cell.cloud[0]).exists()
                if is_absent or not re.search(arguments.only, cell.name):
                    continue
                rows.append(row := {"suite": suite, **measure(cell, workers, Path(folder))})
                short = "SHORT" if float(row["ratio"]) < cell.target else ""
                template = (
                    "{cell:<74} {ours_ms:>7} ms {ratio:>7}x {peer:<19} {target:>4} agree: {agree}"
                )
                print(template.format(**row), short, flush=True)
    if arguments.csv and rows:
        with arguments.csv.open("w", newline="") as file:
            table = csv.DictWriter(file, rows[0], lineterminator="\n")
            table.writeheader()
            table.writerows(rows)
    return int(any(row["agree"].startswith("NO") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
