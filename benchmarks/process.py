"""Measurements in a process of their own, so that each pays for its own compilation and memory."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd

# An interpreter with PyMC, Bambi and nutpie, which may need an environment of their own.
PYMC_PYTHON = os.environ.get("PYMC_PYTHON", sys.executable)


def measured(*arguments, python=sys.executable, timeout=None, env=None):
    """The JSON that `python -m ...` prints last."""
    command = [python, "-m", *map(str, arguments)]
    printed = subprocess.check_output(command, text=True, timeout=timeout, env=env)
    return json.loads(printed.splitlines()[-1])


def local(name):
    """The path of a table that is not in the repository, if the folder TABLES has it."""
    path = Path(os.environ.get("TABLES", ".")) / name
    return path if path.exists() else None


def peak_bytes():
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would count the parent's peak too.
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def has_pymc():
    probe = "import importlib.util as u; exit(not (u.find_spec('bambi') and u.find_spec('nutpie')))"
    return subprocess.run([PYMC_PYTHON, "-c", probe]).returncode == 0


def show(rows):
    table = pd.DataFrame(rows)
    print(
        table.to_string(index=False, float_format="{:.4g}".format, na_rep=""),
        end="\n\n",
        flush=True,
    )
