"""`--scheduler`: the Dask cluster on which a folder of Parquet files is read."""

import os
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from bayesreg.errors import InputError


def connected(args: Namespace) -> AbstractContextManager[Any]:
    """While this is open, Dask sends its work to the cluster, if one was named."""
    address = getattr(args, "scheduler", None)
    if address is None:
        return nullcontext()
    if not os.path.isdir(args.table or ""):
        raise InputError("--scheduler needs a folder of Parquet files as TABLE.")
    if not address:
        raise InputError("--scheduler needs an address, as in tcp://HOST:8786.")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'bayesreg[dask]'.") from None
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Check the address, or leave "
            "--scheduler out to use this machine."
        ) from None
