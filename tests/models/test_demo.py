def test_the_mode_has_zeros_and_the_mean_has_none(worked, capsys):
    table = worked("demo")["lasso"].summary()[:10]
    assert list(table.index[table["mode"] == 0]) == ["age", "s1", "s2", "s4", "s6"]
    assert table.loc["s6", "mean"] > 4 * table.loc["s6", "sd"] / table.loc["s6", "ess_bulk"] ** 0.5
    assert "5 in the mode, 0 in the mean" in capsys.readouterr().out
