import json
import os
import pickle

import numpy as np
import pytest

import nearmass as nm
from support import ROOT, assert_same, uniform

MODELS = ROOT / "tests" / "models"
MUTATIONS = 10 * int(os.environ.get("NEARMASS_EXAMPLES", "60"))


@pytest.fixture(params=["balls", "ellipsoids"])
def stored(request):
    return MODELS / f"{request.param}_v1.npz"


def use(model):
    """Whatever loads must work, or fail with a ValueError."""
    queries = np.ones((3, model.means.shape[1]))
    assert np.isfinite(model(queries)).all() and len(model.clusters(1)) == len(model.labels)
    assert not np.isnan(model.filtration().persistence0()).any()
    return model.sublevel(1.0), model.predict(queries), repr(model)


def test_version_1_opens_whole(stored, tmp_path):
    model, kind = nm.load(stored), stored.name.split("_")[0]
    answers = json.loads((MODELS / "answers_v1.json").read_text())[kind]
    np.testing.assert_allclose(model(answers["queries"]), answers["values"], rtol=1e-12)
    assert model.predict(answers["queries"]).tolist() == answers["cells"]
    assert type(model).__name__.lower() == kind
    model.save(tmp_path / "again")
    with np.load(stored) as old, np.load(tmp_path / "again") as new:
        assert_same([new[name] for name in old], [old[name] for name in old])


def test_a_saved_model_gives_the_same_bits(fit, tmp_path):
    X = uniform(500, 3) * [1, 1, 0]
    model = fit(X, k=20, q=5, keep=0.9, random_state=0)
    model.save(tmp_path / "model.npz")
    loaded = nm.load(tmp_path / "model.npz")
    assert_same((loaded(X), loaded.predict(X), repr(loaded)), (model(X), model.labels, repr(model)))


def test_a_file_is_compressed_and_keeps_the_sizes(tmp_path):
    model = nm.kpdtm(uniform(20_000, 2), k=50, q=7, keep=1.0, max_iter=2, random_state=0)
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < model.labels.nbytes / 4
    for again in (nm.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert (again.k, again.q) == (50, 7)


def test_what_the_first_release_stored_keeps_its_infinite_threshold(stored):
    kind = stored.name.split("_")[0]
    from_file = nm.load(MODELS / f"{kind}_untrimmed_v1.npz")
    for model in (from_file, pickle.loads((MODELS / f"{kind}_untrimmed_v1.pickle").read_bytes())):
        assert (model.threshold, model.k, model.q) == (np.inf, None, None)
        assert model.predict([[1e6, 1e6]]) >= 0
        with np.load(MODELS / f"{kind}_untrimmed_v1.npz") as arrays:
            assert_same([model.means, model.labels], [arrays["means"], arrays["labels"]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "newer nearmass"),
        ({"k": 5}, "no 'q'"),
        ({"k": 1, "q": 5}, "number of pieces"),
        ({"labels": [99]}, "labels"),
        ({"weights": [np.nan] * 3}, "weights"),
        ({"means": np.ones((2, 2))}, "each of the 2 pieces"),
        ({"cost": np.array([{}])}, "pickle"),
        ({"kind": "ellipsoids", "covariances": -np.ones((3, 2, 2))}, "positive definite"),
    ],
)
def test_a_wrong_file_names_its_fault(stored, tmp_path, change, cause):
    with np.load(stored) as arrays:
        np.savez(tmp_path / "wrong.npz", **{**arrays, **change})
    with pytest.raises(ValueError, match=cause):
        nm.load(tmp_path / "wrong.npz")


def test_damaged_bytes_load_whole_or_not_at_all(stored, tmp_path):
    random, content, refused = np.random.default_rng(0), stored.read_bytes(), 0
    expected = pickle.dumps(nm.load(stored))
    for _ in range(MUTATIONS):
        damaged = bytearray(
            content[: random.integers(len(content))] if random.random() < 0.2 else content
        )
        for place in random.integers(len(content), size=random.integers(1, 4)):
            damaged[place : place + 1] = random.bytes(1)
        (tmp_path / "m.npz").write_bytes(damaged)
        try:
            assert pickle.dumps(nm.load(tmp_path / "m.npz")) == expected
        except ValueError as error:
            refused += "m.npz is damaged" in str(error)
    assert refused > MUTATIONS / 2


def mutated(state, random):
    """The state of a pickle with one leaf replaced."""
    if isinstance(state, dict | tuple | list) and state and random.random() < 0.95:
        keys = list(state) if isinstance(state, dict) else range(len(state))
        key = keys[random.integers(len(keys))]
        parts = {
            other: mutated(state[key], random) if other == key else state[other] for other in keys
        }
        return parts if isinstance(state, dict) else type(state)(parts.values())
    if isinstance(state, np.ndarray) and state.size and random.random() < 0.8:
        array = state.copy()
        array.view(np.uint8).flat[random.integers(array.nbytes)] = random.integers(256)
        return [array, array, array, array[1:], array.T, array[None]][random.integers(6)]
    return [None, -1, 0, 2**70, np.nan, 1e308, "text", np.empty((0, 2))][random.integers(8)]


OBJECTS = {
    "balls": (lambda: nm.load(MODELS / "balls_v1.npz"), use),
    "ellipsoids": (lambda: nm.load(MODELS / "ellipsoids_v1.npz"), use),
    "index": (lambda: nm.NeighborIndex(uniform(20, 2), boxsize=1), lambda index: index.query(2)),
    "cloud": (
        lambda: nm.PointCloud(uniform(9, 2), "aabbbcccc"),
        lambda cloud: nm.CoverTree(cloud).check(),
    ),
    "tree": (lambda: nm.CoverTree(uniform(20, 2)), lambda tree: (next(tree), tree.check())),
    "filtration": (
        lambda: nm.dtm_filtration(uniform(6, 2), 2),
        lambda f: (f.persistence0(), f.to_gudhi()),
    ),
}


@pytest.mark.parametrize(("make", "work"), OBJECTS.values(), ids=OBJECTS)
def test_damaged_pickled_state_never_panics(make, work):
    random, outcomes = np.random.default_rng(0), set()
    build, arguments, *state = make().__reduce_ex__(4)[:3]
    for _ in range(MUTATIONS):
        try:
            if state:
                (revived := build(*arguments)).__setstate__(mutated(state[0], random))
            else:
                revived = build(*mutated(arguments, random))
            work(revived)
            outcomes.add("worked")
        except ValueError, TypeError:
            outcomes.add("refused")
    assert outcomes == {"worked", "refused"}
