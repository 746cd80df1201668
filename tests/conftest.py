import os

# The problems here are tiny: compiling them well takes longer than running them badly.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest

import bayesreg as br
from bayesreg.results import diagnostics
from tests import convergence, seeds

diagnostics.problems = convergence.gross_problems
if seeds.SHIFT:
    seeds.shift_generators()


def pytest_configure(config):
    config.addinivalue_line("markers", "exact_limits: judges convergence as the package does")
    config.addinivalue_line("filterwarnings", convergence.PARETO_K)


def pytest_report_header():
    return f"SEED_SHIFT={seeds.SHIFT}"


def pytest_collection_modifyitems(items):
    for item in items:
        seeds.shift_examples(getattr(item, "function", None))


@pytest.fixture(scope="session")
def diabetes():
    return br.datasets.diabetes()


@pytest.fixture(autouse=True)
def exact_limits(request, monkeypatch):
    if request.node.get_closest_marker("exact_limits"):
        monkeypatch.setattr(diagnostics, "problems", convergence.exact_problems)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import sys

    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
