"""Ctrl-C keeps the draws so far, and a long run says so."""

import signal
import threading
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bayesreg as br
from bayesreg.cli import main
from bayesreg.engines import chains, gathering, nuts
from bayesreg.engines.gibbs import tuning
from bayesreg.engines.gibbs.chain import Chain
from bayesreg.threads import stop_if_cancelled

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
RUN = {"warmup": 50, "thin": 1, "seed": 0}


@pytest.fixture(autouse=True)
def as_on_a_terminal():
    """A process that a shell starts in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupt_after(monkeypatch, kind, turns):
    """Send Ctrl-C from a worker, which then waits to be stopped."""
    draw, taken = kind.draw, count(1)

    def interrupting(chain, size):
        if (turn := next(taken)) == turns:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(1000 * (turn >= turns)):
            stop_if_cancelled()
            threading.Event().wait(0.01)
        assert turn < turns, "Ctrl-C did not arrive"
        return draw(chain, size)

    monkeypatch.setattr(kind, "draw", interrupting)
    monkeypatch.setattr(chains, "cores", lambda: 1)
    monkeypatch.setattr(tuning, "stride", lambda *_: 10)


@pytest.mark.parametrize(("sampler", "kind"), [("gibbs", Chain), ("nuts", nuts._Chain)])
def test_the_exception_has_the_start_of_every_chain(diabetes, monkeypatch, sampler, kind):
    model = br.Model("y ~ bmi + bp", diabetes, prior=br.Gaussian())
    monkeypatch.setattr(tuning, "stride", lambda *_: 10)
    whole = model.sample(draws=500, sampler=sampler, **RUN).idata.posterior["w"]
    interrupt_after(monkeypatch, kind, 13)
    with pytest.raises(KeyboardInterrupt) as stop:
        model.sample(draws=500, sampler=sampler, **RUN)
    posterior = stop.value.posterior
    w = posterior.idata.posterior["w"]
    assert w.shape[:2] == (4, 30 if sampler == "gibbs" else 300)
    assert_array_equal(w, whole[:, : w.shape[1]])
    assert np.isfinite(posterior.summary()["r_hat"]).all() and "was stopped" in repr(posterior)


def test_ctrl_c_after_the_last_draw_loses_none(diabetes, monkeypatch):
    influence = gathering.influence

    def interrupting(*arguments):
        signal.raise_signal(signal.SIGINT)
        return influence(*arguments)

    monkeypatch.setattr(gathering, "influence", interrupting)
    with pytest.raises(br.Interrupted) as stop:
        br.Model("y ~ bmi", diabetes).sample(draws=20, **RUN)
    assert stop.value.posterior.idata.posterior.sizes["draw"] == 20
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_fold_or_a_pilot_run_is_never_passed_off_as_the_posterior(diabetes, monkeypatch):
    model = br.Model("y ~ bmi", diabetes)
    for attempt in lambda: br.kfold(model, **RUN), model.sample:
        with monkeypatch.context() as patch:
            interrupt_after(patch, Chain, 9)
            with pytest.raises(KeyboardInterrupt) as stop:
                attempt()
        assert not isinstance(stop.value, br.Interrupted)


def test_the_command_saves_them_and_replaces_no_file(diabetes, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    diabetes.to_csv("data.csv", index=False)
    (tmp_path / "posterior.nc").write_text("earlier")
    interrupt_after(monkeypatch, Chain, 13)
    assert main(["fit", "data.csv", "--response", "y", "--warmup", "50", "--thin", "1"]) == 130
    assert (tmp_path / "posterior.nc").read_text() == "earlier"
    assert 4 <= br.load("posterior-2.nc").idata.posterior.sizes["draw"] <= 30


@pytest.mark.parametrize(("seconds", "notices"), [(0.01, 0), (1.0, 1)])
def test_a_run_of_over_a_minute_says_so_once(diabetes, monkeypatch, caplog, seconds, notices):
    """The clock moves on by so many seconds in each of 420 turns."""
    monkeypatch.setattr(tuning, "stride", lambda *_: 10)
    monkeypatch.setattr(
        chains, "time", type("Clock", (), {"monotonic": count(0, seconds).__next__})
    )
    br.Model("y ~ bmi", diabetes).sample(**RUN)
    said = [text for text in caplog.messages if "Sampling will take" in text]
    assert len(said) == notices and all("7 minutes" in x and "draws=250" in x for x in said)
