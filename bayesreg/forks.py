"""Whether this process was forked from one in which JAX had started its threads."""

import os
import sys

from_jax = False


def _after_fork() -> None:
    global from_jax
    # Importing JAX starts no threads. They start with its first backend.
    from_jax = bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
