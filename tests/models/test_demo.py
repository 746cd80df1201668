from models import demo


def test_the_mode_has_zeros_and_the_mean_has_none(capsys):
    posteriors, zeros = demo.main(quick=True)
    assert (zeros["mode"], zeros["mean"]) == (5, 0)
    for posterior in posteriors.values():
        assert (posterior.sampler, posterior.divergences) == ("nuts", 0)
        assert posterior.summary()["r_hat"].max() <= 1.01
    assert "5 in the mode, 0 in the mean" in capsys.readouterr().out
