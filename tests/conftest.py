import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "Agg"
# The programs that tests start treat these as errors too.
os.environ["PYTHONWARNINGS"] = "error::FutureWarning,error::RuntimeWarning"
# More helpers than a small machine has cores, so that thread counts really differ.
os.environ.setdefault("RAYON_NUM_THREADS", "3")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("NEARMASS_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["auto", "kd_tree", "brute", "cover_tree"])
def method(request):
    return request.param


@pytest.fixture(params=["kpdtm", "kplm"])
def fit(request):
    import nearmass

    return getattr(nearmass, request.param)
