"""Threads, forks, signals and memory limits."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import nearmass as nm
from support import assert_same, run_python, uniform

SETUP = """
import os, signal, threading, time, numpy as np, nearmass as nm
random = np.random.default_rng(0)
"""
# A hang becomes a failure that shows where each thread is.
WITH_DEADLINE = SETUP + "import faulthandler; faulthandler.dump_traceback_later(90, exit=True)\n"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def test_threads_share_an_index_and_a_lazy_tree(method):
    X = uniform(8000, 3)
    index, tree, finished = nm.NeighborIndex(X, method=method), nm.CoverTree(X), nm.CoverTree(X)

    def work(tree, number):
        level = tree[number % 5]
        return (
            *index.query(3 + number),
            level.guardians,
            level.successors[tree.root],
            *tree.query(2),
        )

    with ThreadPoolExecutor(8) as pool:
        for number, found in enumerate(pool.map(work, [tree] * 16, range(16))):
            assert_same(found, work(finished, number))


@posix_only
def test_fork():
    code = """
X = random.random((100_000, 3))
expected = nm.dtm(X, 10)
if (child := os.fork()) == 0:
    os._exit(7 if (nm.dtm(X, 10) == expected).all() else 1)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert run_python(SETUP + code) == "7"


@posix_only
@pytest.mark.parametrize("question", ["tree.levels_built", "tree[0].check()", "len(tree)"])
def test_a_signal_handler_may_use_a_growing_tree(question):
    code = f"""
X = random.random((300_000, 3))
tree, answers = nm.CoverTree(X), []
signal.signal(signal.SIGALRM, lambda *_: answers.append((is_growing, {question})))
signal.setitimer(signal.ITIMER_REAL, 0.02)
is_growing = True
depth = len(tree)
is_growing = False
print(answers[0][0], 1 <= answers[0][1] <= depth, (tree.cohort >= 0).all())
"""
    assert run_python(WITH_DEADLINE + code) == "True True True"


@posix_only
def test_a_signal_handler_may_wait_for_a_thread_that_needs_the_tree():
    code = """
tree, depths = nm.CoverTree(random.random((300_000, 3))), []
def handler(*_):
    thread = threading.Thread(target=lambda: depths.append(len(tree)))
    thread.start()
    thread.join()
signal.signal(signal.SIGALRM, handler)
signal.setitimer(signal.ITIMER_REAL, 0.02)
print([len(tree)] == depths)
"""
    assert run_python(WITH_DEADLINE + code) == "True"


@posix_only
@pytest.mark.parametrize(
    "use", ["len(tree)", "tree.query(1, X[:1])[1][0, 0]", "tree[5].guardians.sum()"]
)
def test_fork_while_another_thread_uses_a_tree(use):
    code = f"""
X = random.random((100_000, 3))
use = lambda tree: {use}
expected, shared = use(nm.CoverTree(X)), nm.CoverTree(X)
threading.Thread(target=use, args=[shared]).start()
children = []
for pause in (0.005, 0.1):
    time.sleep(pause)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(7 if use(shared) == expected else 1)
    children.append(child)
print([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children])
"""
    assert run_python(WITH_DEADLINE + code) == "[7, 7]"


@posix_only
def test_short_calls_and_ctrl_c_do_not_wait_for_long_calls_in_other_threads():
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
index = nm.NeighborIndex(random.standard_normal((400_000, 64)), method="brute")
long_calls = [threading.Thread(target=index.query, args=[5], daemon=True) for _ in range(2)]
for call in long_calls:
    call.start()
time.sleep(0.5)
nm.knn(random.random((20_000, 3)), 5)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    index.query(5)
except KeyboardInterrupt:
    print(all(call.is_alive() for call in long_calls), flush=True)
os._exit(0)
"""
    assert run_python(WITH_DEADLINE + code) == "True"


@posix_only
@pytest.mark.parametrize(
    ("setup", "call", "afterwards"),
    [
        (
            "index = nm.NeighborIndex(X, method='kd_tree')",
            "index.query(5)",
            "index.query(1, X[:1])[1][0, 0] == 0",
        ),
        (
            "index = nm.NeighborIndex(X, method='brute')",
            "index.dtm(5)",
            "index.dtm(1, X[:1])[0] == 0",
        ),
        ("tree = nm.CoverTree(X, 0.2)", "len(tree)", "tree.levels_built == 1 and tree[0].check()"),
        ("", "nm.kpdtm(X, k=5000, q=5, init='random', n_init=1000)", "True"),
        ("", "nm.kplm(X[:, :2], k=500, q=5, n_init=10**6)", "True"),
        ("model = nm.kplm(X[:3000], k=500, q=50, max_iter=1)", "model(X)", "model(X[:1]).size"),
        (
            "model = nm.kplm(X[:3000], k=3000, q=1, max_iter=2)",
            "model.filtration()",
            "model(X[:1]).size",
        ),
    ],
)
def test_ctrl_c(setup, call, afterwards):
    """Each call would take minutes, so the allowance can be generous."""
    code = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
X = random.standard_normal((400_000, 40))
{setup}
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
start = time.perf_counter()
try:
    {call}
except KeyboardInterrupt:
    print(time.perf_counter() - start < 5, bool({afterwards}))
"""
    assert run_python(SETUP + code) == "True True"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
@pytest.mark.parametrize(
    "call",
    [
        "nm.knn(X, 10**6, X)",
        "nm.knn(X, 10**6 - 1, method='brute')",
        "nm.NeighborIndex(X).graph(10**5)",
        "nm.NeighborIndex(X).query_radius(0.5)",
        "nm.NeighborIndex(X, method='brute').dtm(mass=1.0)",
        "nm.CoverTree(X).edges()",
        "nm.CoverTree(X).edges(0, 0.3)",
        "nm.CoverTree(X).query(10**5)",
        "nm.CoverTree(X).sparse_complex(epsilon=1e-3)",
        "nm.dtm_filtration(X, 5)",
        "nm.dtm_filtration(X, 5, max_value=0.3)",
        "nm.dtm_filtration(X[:3000], 5).to_gudhi(4)",
    ],
)
def test_huge_requests_are_refused(call):
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
X = random.random((10**6, 3))
try:
    {call}
except MemoryError as error:
    print("GB" in str(error))
"""
    assert run_python(SETUP + code, OPENBLAS_NUM_THREADS="1") == "True"


def test_import_loads_numpy_alone():
    code = """
import sys, numpy
before = set(sys.modules)
import nearmass
loaded = {name.split(".")[0] for name in set(sys.modules) - before}
print(loaded - sys.stdlib_module_names - {"numpy"})
"""
    assert run_python(code) == "{'nearmass'}"


@pytest.mark.parametrize(
    ("library", "call", "extra"),
    [
        ("matplotlib", "nm.plot", "plot"),
        ("sklearn", "nm.estimators", "sklearn"),
        ("dask", "nm.distributed", "distributed"),
        ("laspy", "nm.io.read('a.laz')", "io"),
        ("pyarrow", "nm.io.read('a.csv')", "io"),
        ("scipy", "nm.NeighborIndex([[0], [1]]).graph(1)", "graph"),
        ("gudhi", "nm.dtm_filtration([[0]], 1).to_gudhi()", "gudhi"),
    ],
)
def test_a_missing_extra_is_named(library, call, extra, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x,y,z\n1,2,3\n")
    nm.io.read("a.csv").write("a.laz")
    code = f"import sys; sys.modules[{library!r}] = None\n"
    code += f"try: {call}\nexcept ImportError as error: print(error)"
    assert f"nearmass[{extra}]" in run_python(SETUP + code)


def test_progress(capsys):
    nm.kplm(uniform(100_000, 3), k=300, q=20, random_state=0, progress=True)
    assert capsys.readouterr().err.endswith("100%\n")


def test_every_vector_width_gives_the_same_bits():
    code = """
import hashlib
X = np.round(random.standard_normal((6000, 3)), 2)
wide = random.standard_normal((1500, 24))
arrays = [*nm.knn(X, 9), *nm.knn(wide, 9), nm.dtm(X, 20), nm.dtm(X, 200)]
arrays.append(nm.CoverTree(X)[4].guardians)
for fit, Y in ((nm.kpdtm, X), (nm.kplm, X), (nm.kpdtm, wide)):
    arrays.append(fit(Y, k=40, q=12, keep=0.9, max_iter=6, random_state=0)(Y))
print(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest())
"""
    assert (
        len(
            {run_python(SETUP + code, NEARMASS_VECTORS=width) for width in ("baseline", "avx2", "")}
        )
        == 1
    )
