"""Time and peak memory of each feature at its usual size and at ten times that (Linux).

Every figure comes from a process of its own. Memory is the peak above that of the imports, and
includes the input.
"""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import time, numpy as np, nearmass as nm
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) / 1e3
random, n, times = np.random.default_rng(1), {n}, []
nm.knn(np.eye(3), 1)
before = peak()
X = random.random((n, 3))
{setup}
while len(times) < 2 or (sum(times) < 3 and len(times) < 7):
    start = time.perf_counter()
    result = {call}
    times.append(time.perf_counter() - start)
    memory = peak() - before if len(times) == 1 else memory
    del result
print(min(times), memory)
"""
IMPORT = """
import time, numpy
start = time.perf_counter()
import nearmass
print(time.perf_counter() - start)
"""
FIT = "k=1000, q=20, keep=0.9, max_iter=20"
BALLS = "model = nm.kpdtm(X[:50_000], k=n // 500, q=20, max_iter=5, random_state=0)"
FEATURES = [
    ("knn", 10**6, "", "nm.knn(X, 16)"),
    ("dtm", 10**6, "", "nm.dtm(X, 20)"),
    ("dtm, q=2000", 10**5, "", "nm.dtm(X, 2000)"),
    ("dtm, weights", 10**5, "", "nm.dtm(X, 20, weights=X[:, 0])"),
    ("outliers", 10**6, "", "nm.outliers(X)"),
    ("local_moments", 10**5, "", "nm.local_moments(X, 20)"),
    ("query_radius", 10**5, "", "nm.NeighborIndex(X).query_radius((5 / n) ** (1 / 3))"),
    ("kpdtm", 10**6, "", f"nm.kpdtm(X, {FIT}, init=X[:1000])"),
    ("kpdtm, auto", 10**6, "", f"nm.kpdtm(X, {FIT}, random_state=0)"),
    ("kplm, auto", 10**6, "", f"nm.kplm(X, {FIT}, random_state=0)"),
    ("kpdtm, k = n/10", 10**5, "", "nm.kpdtm(X, k=n // 10, q=20, max_iter=5, random_state=0)"),
    ("model(X), k = n/500", 10**6, BALLS, "model(X)"),
    ("clusters, k = n/500", 10**6, BALLS, "model.clusters(2)"),
    (
        "dtm_filtration",
        10**5,
        "",
        "nm.dtm_filtration(X, 5, max_value=1.5 / n ** (1 / 3)).persistence0()",
    ),
    ("cover tree", 10**5, "", "len(nm.CoverTree(X))"),
    ("cover tree, far point", 10**5, "X[0] = 1e12", "len(nm.CoverTree(X))"),
    ("cover tree, close pair", 10**5, "X[:2] = [[0], [1e-100]]", "len(nm.CoverTree(X))"),
    ("cover tree, 8 neighbours", 10**5, "", "nm.CoverTree(X).query(8)"),
    ("cover tree, 64-D", 3000, "X = random.standard_normal((n, 64))", "len(nm.CoverTree(X))"),
    ("sparse complex, 2-D", 10**4, "", "nm.CoverTree(X[:, :2]).sparse_complex(epsilon=1.0)"),
    ("CDER", 10**5, "", "nm.CDER().fit(nm.PointCloud(X, X[:, 0] > X[:, 1]))"),
]


def output(*command):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parent
    ).stdout


def measure(n, setup, call):
    return map(
        float, output(sys.executable, "-c", SCRIPT.format(n=n, setup=setup, call=call)).split()
    )


def main():
    print("| feature | n | seconds | MB | at 10 n: seconds | MB | time grows | memory grows |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, n, *code in FEATURES:
        (t, m), (t10, m10) = measure(n, *code), measure(10 * n, *code)
        figures = f"{t:.3f} | {m:.0f} | {t10:.2f} | {m10:.0f} | {t10 / t:.1f}x | {m10 / m:.1f}x"
        print(f"| {name} | {n:,} | {figures} |", flush=True)

    features = {name: arguments for name, *arguments in FEATURES}
    for name, native in map(
        str.split, output("cargo", "bench", "-q", "--bench", "native").splitlines()
    ):
        seconds, _ = measure(*features[name])
        print(f"{name}: {float(native):.3f} s in Rust, {seconds:.3f} s in Python")
    seconds = min(float(output(sys.executable, "-c", IMPORT)) for _ in range(5))
    print(f"import nearmass: {1e3 * seconds:.0f} ms after NumPy")


if __name__ == "__main__":
    main()
