import pytest

from bayesreg.data import partitions, subsample
from bayesreg.formula import tall


@pytest.fixture(autouse=True)
def small_subsamples(monkeypatch):
    """A tenth of the rows, so that no answer can come from the subsample alone."""
    monkeypatch.setattr(tall, "SUBSAMPLE_CELLS", 1500 * 25)
    monkeypatch.setattr(subsample, "_LEAST_QUOTA", 500)


@pytest.fixture
def passes(monkeypatch):
    made, compute = [], partitions.Partitions.compute
    monkeypatch.setattr(partitions.Partitions, "compute", lambda *x: made.append(1) or compute(*x))
    return made
