"""Runs any engine's chains in threads, with one progress bar and a prompt Ctrl-C."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from bayesreg.memory import check_memory
from bayesreg.threads import in_workers, stop_if_cancelled


class Chain(Protocol):
    def warm_up(self, count: int) -> None:
        """Take `count` steps and keep nothing."""

    def draw(self, count: int) -> dict[str, Any]:
        """The next `count` kept draws, as arrays whose first axis is the draw."""


def run_chains(
    chains: Sequence[Chain], *, warmup: int, draws: int, stride: int, progress: bool | None
) -> dict[str, Any]:
    """Each chain's draws, stacked as (chain, draw, ...).

    Chains move at most `stride` steps at a time, which should take well under a second, and
    must release the GIL as they do. With `progress` None the bar shows only on a terminal.
    """
    lock = threading.Lock()
    kept: dict[str, Any] = {}

    def store(index: int, start: int, batch: dict[str, Any]) -> None:
        with lock:
            if not kept:
                size = len(chains) * draws * sum(values[0].nbytes for values in batch.values())
                check_memory(size, "The draws", "draws, chains or the number of terms")
                for name, values in batch.items():
                    kept[name] = np.empty((len(chains), draws, *values.shape[1:]), values.dtype)
        for name, values in batch.items():
            kept[name][index, start : start + len(values)] = values

    def in_strides(total: int, move: Callable[[int, int], None]) -> None:
        for start in range(0, total, stride):
            stop_if_cancelled()
            count = min(stride, total - start)
            move(start, count)
            with lock:
                bar.update(count)

    def run(index: int) -> None:
        chain = chains[index]
        in_strides(warmup, lambda _, count: chain.warm_up(count))
        in_strides(draws, lambda start, count: store(index, start, chain.draw(count)))

    with progress_bar(len(chains) * (warmup + draws), "Sampling", progress) as bar:
        in_workers(run, range(len(chains)))
    return kept


def progress_bar(total: int, label: str, progress: bool | None) -> tqdm:
    disable = None if progress is None else not progress
    return tqdm(total=total, desc=label, leave=False, disable=disable)
