"""Numba's cache saves time, and no failure of it stops a fit."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from importlib import util
from pathlib import Path

import pytest
from llvmlite.binding import ExecutionEngine

import bayesreg as br
from bayesreg.errors import announce

READ_ONLY = """
import bayesreg as br
import numpy as np

# Numba looks for a cache folder on import. Only the quickest kernel is compiled.
import bayesreg.engines.gibbs.kernels.sweep
from bayesreg.proximal.kernels import fuse, pivot, sweep

print(fuse.fuse(np.array([3.0, -3.0]), 1.0)[0], br.__file__, sep="\\n")
"""
KERNEL = """
from bayesreg.compiled import entry_point

@entry_point()
def double(x):
    return 2 * x
"""


def test_a_read_only_install_without_a_home_runs_its_kernels(tmp_path):
    """A file in each cache folder's place blocks root too, which permissions would not."""
    package = tmp_path / "bayesreg"
    shutil.copytree(Path(br.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for init in package.rglob("__init__.py"):
        init.with_name("__pycache__").touch()
    homes = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    env = os.environ | dict.fromkeys(homes, str(package / "__pycache__"))
    printed = subprocess.check_output(
        [sys.executable, "-c", READ_ONLY], cwd=tmp_path, env=env, text=True
    )
    w, source = printed.splitlines()
    assert (float(w), Path(source).parent) == (pytest.approx(3 - 1), package)


@pytest.fixture
def cache_hits(tmp_path, monkeypatch):
    """Import and call a kernel as a new process would, and count its loads from the cache."""
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "doubling.py").write_text(KERNEL)

    def call():
        spec = util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module = util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        assert module.double(21) == 42
        return module.double.stats.cache_hits.total()

    return call


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 100])
def test_a_cache_file_that_was_cut_short_is_rebuilt(cache_hits, tmp_path, suffix, kept):
    cache_hits()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(path, kept)
    assert [cache_hits(), cache_hits()] == [0, 1]


def test_a_cache_that_cannot_be_written_is_passed_over(cache_hits, tmp_path):
    cache_hits()
    (path,) = tmp_path.rglob("*.nbc")
    path.unlink()
    path.mkdir()
    assert [cache_hits(), cache_hits()] == [0, 0]


def test_a_change_in_a_neighbouring_file_compiles_again(cache_hits, tmp_path):
    assert [cache_hits(), cache_hits()] == [0, 1]
    (tmp_path / "callee.py").write_text("x = 1")
    assert cache_hits() == 0


def test_only_a_compilation_is_announced(cache_hits, caplog):
    for _ in range(2):
        announce.cache_clear()
        cache_hits()
    assert ["Compiling" in message for message in caplog.messages] == [True]


@pytest.mark.long
def test_a_seed_gives_the_same_draws_from_a_cold_cache_and_a_warm_one(tmp_path):
    """The last run loads its moves in another order, after those of another model."""
    script = (
        "import sys, zlib, bayesreg as br\n"
        "for name in sys.argv[1:]:\n"
        "    model = br.Model('y ~ .', br.datasets.diabetes(), prior=getattr(br, name)())\n"
        "    w = model.sample(seed=0).idata.posterior['w'].values\n"
        "print(zlib.crc32(w.tobytes()))"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = ["Horseshoe"], ["Horseshoe"], ["SpikeSlab", "Laplace", "Horseshoe"]
    sums = {subprocess.check_output([sys.executable, "-c", script, *run], env=env) for run in runs}
    assert len(sums) == 1


@pytest.mark.long
def test_the_command_keeps_its_nuts_program_and_its_draws(tmp_path):
    table = Path(br.__file__).parent / "datasets" / "diabetes.csv"
    command = [sys.executable, "-m", "bayesreg", "fit", table, "--response", "y", "--seed", "0"]
    env = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    first = subprocess.check_output([*command, "--sampler", "nuts"], env=env)
    kept = set(tmp_path.iterdir())
    assert any("advance" in path.name for path in kept)
    assert subprocess.check_output([*command, "--sampler", "nuts"], env=env) == first
    assert set(tmp_path.iterdir()) == kept


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_is_not_lost_in_a_callback_of_the_compiler(cache_hits, monkeypatch):
    read, sent = ExecutionEngine._find_module_ptr, []

    def interrupted(*arguments):  # LLVM's callbacks, and nothing else, call this
        if not sent:
            sent.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        return read(*arguments)

    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            cache_hits()
    finally:
        signal.signal(signal.SIGINT, usual)
    cache_hits()
    assert cache_hits() == 1
