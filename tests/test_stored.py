"""What each release wrote, with stored/write.py, opens and gives the answers that it gave."""

import pickle

import numpy as np
import pytest

import nearmass as nm
from stored.write import OBJECTS
from support import ROOT

STORED = {
    path.parent.name: pickle.loads(path.read_bytes())
    for path in sorted((ROOT / "tests" / "stored").glob("*/objects.pickle"))
}


def assert_answers(revived, release, name):
    for got, expected in zip(OBJECTS[name][1](revived), STORED[release][name][1], strict=True):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(got, expected, rtol=1e-12)
        else:
            np.testing.assert_array_equal(got, expected)


# scikit-learn warns of any estimator that another of its releases pickled.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("release", "name"), [(r, name) for r in STORED for name in STORED[r]])
def test_a_pickle_opens(release, name):
    revived = pickle.loads(STORED[release][name][0])
    assert_answers(revived, release, name)
    assert_answers(pickle.loads(pickle.dumps(revived)), release, name)
    assert repr(revived)


@pytest.mark.parametrize("name", ["balls", "ellipsoids"])
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_model_file_opens(release, name):
    assert_answers(nm.load(ROOT / "tests" / "stored" / release / f"{name}.npz"), release, name)
