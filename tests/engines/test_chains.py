import threading

import numpy as np
import pytest

from bayesreg import threads
from bayesreg.engines import chains


class Counter:
    def __init__(self, start=0, hook=lambda: None):
        self.position, self.hook = start, hook

    def warm_up(self, count):
        self.hook()
        self.position += count

    def draw(self, count):
        self.warm_up(count)
        return {"x": np.arange(self.position - count, self.position)}


@pytest.mark.parametrize("progress", [None, True])
def test_draws_are_stacked_in_order_and_the_bar_shows_on_request(progress, capsys):
    kept = chains.run_chains(
        [Counter(0), Counter(100)], warmup=5, draws=7, stride=3, progress=progress
    )
    assert kept["x"].tolist() == [list(range(5, 12)), list(range(105, 112))]
    assert ("Sampling" in capsys.readouterr().err) == bool(progress)


def test_chains_run_at_the_same_time(monkeypatch):
    for module in threads, chains:
        monkeypatch.setattr(module, "cores", lambda: 2)
    meeting = threading.Barrier(2, timeout=60)
    pair = [Counter(hook=meeting.wait), Counter(hook=meeting.wait)]
    assert chains.run_chains(pair, warmup=0, draws=4, stride=2, progress=False)["x"].shape == (2, 4)


def test_ctrl_c_stops_every_chain(monkeypatch):
    def interrupted(futures, timeout):
        raise KeyboardInterrupt

    monkeypatch.setattr(threads, "wait", interrupted)
    counters = [Counter() for _ in range(4)]
    with pytest.raises(KeyboardInterrupt):
        chains.run_chains(counters, warmup=10**7, draws=4, stride=1, progress=False)
    assert max(counter.position for counter in counters) < 10**7
