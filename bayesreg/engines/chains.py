"""Runs any engine's chains in threads, evenly, so that Ctrl-C leaves a shorter run of them all."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, PriorityQueue
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from bayesreg.engines.run import LEAST_DRAWS
from bayesreg.errors import say
from bayesreg.memory import check_memory
from bayesreg.sparse_draws import SparseDraws
from bayesreg.threads import cores, in_workers, stop_if_cancelled

# A run that will be longer than the first says so, once it has been timed for the second.
_LONG_SECONDS, _TIMED_SECONDS = 60.0, 2.0


class Chain(Protocol):
    def warm_up(self, count: int) -> None:
        """Take `count` steps and keep nothing."""

    def draw(self, count: int) -> dict[str, Any]:
        """The next `count` kept draws, as arrays whose first axis is the draw."""


class CutShort(KeyboardInterrupt):
    """Ctrl-C came when every chain had some `draws`."""

    def __init__(self, draws: Any) -> None:
        self.draws = draws


@dataclass
class Forecast:
    """Says once, and early, that a run will be long. `advice` names any quicker choice."""

    advice: str = ""
    later: int = 0  # the steps of each chain that are to follow the present call of `run_chains`
    said: bool = False

    def update(self, seconds: float, done: int, left: int) -> None:
        """Note that `done` steps took these seconds, and that `left` are to come."""
        if self.said or seconds < _TIMED_SECONDS or (wait := seconds / done * left) < _LONG_SECONDS:
            return
        self.said, minutes = True, round(wait / 60)
        about = "a minute" if minutes < 2 else f"{minutes:,} minutes"
        stop = "After warm-up, Ctrl-C keeps the draws so far."
        say(f"Sampling will take about {about} more. {self.advice}{stop}")


def run_chains(
    chains: Sequence[Chain],
    *,
    warmup: int,
    draws: int,
    stride: int,
    progress: bool | None,
    finish: Callable[[dict[str, Any]], Any] | None = None,
    forecast: Forecast | None = None,
    sparse: Sequence[str] = (),
) -> Any:
    """Return each chain's draws, stacked as (chain, draw, ...), or what `finish` makes of those.

    Chains take turns of at most `stride` steps, which should be well under a second, and must
    release the GIL as they do. With `progress` None the bar shows only on a terminal. Given
    `finish`, Ctrl-C raises `CutShort`. The `sparse` variables, of any block, lose their zeros.
    """
    lock, counts = threading.Lock(), [0] * len(chains)
    kept: dict[str, Any] = {}
    # Each chain's first turn may compile, and so is not timed.
    total, done, turns, origin = len(chains) * (warmup + draws), 0, 0, (0.0, 0)

    def store(index: int, batch: dict[str, Any], count: int) -> None:
        names = [name for name in batch if name.startswith(tuple(sparse))]
        compact = {name: SparseDraws.of(batch.pop(name)[None]) for name in names}
        with lock:
            if not kept:
                size = len(chains) * draws * sum(values[0].nbytes for values in batch.values())
                check_memory(size, "The draws", "draws, chains or the number of terms")
                kept.update({name: [[] for _ in chains] for name in compact})
                for name, values in batch.items():
                    kept[name] = np.empty((len(chains), draws, *values.shape[1:]), values.dtype)
        for name, values in batch.items():
            kept[name][index, counts[index] : counts[index] + count] = values
        for name, part in compact.items():
            kept[name][index].append(part)
        counts[index] += count

    def first(count: int) -> dict[str, Any]:
        def of(values: Any) -> Any:
            if isinstance(values, np.ndarray):
                return np.ascontiguousarray(values[:, :count])
            each = [SparseDraws.joined(batches, 1).first(count) for batches in values]
            return SparseDraws.joined(each, len(chains))

        return {name: of(values) for name, values in kept.items()}

    def steps(index: int) -> Iterator[int]:
        for start in range(0, warmup, stride):
            chains[index].warm_up(count := min(stride, warmup - start))
            yield count
        for start in range(0, draws, stride):
            store(index, chains[index].draw(count := min(stride, draws - start)), count)
            yield count

    def record(count: int) -> None:
        nonlocal done, turns, origin
        bar.update(count)
        done, turns, now = done + count, turns + 1, time.monotonic()
        if turns <= len(chains):
            origin = now, done
        elif forecast is not None and progress is not False:
            left = total - done + len(chains) * forecast.later
            forecast.update(now - origin[0], done - origin[1], left)

    def work(_: int) -> None:
        """The chain that is furthest behind goes next."""
        with suppress(Empty):
            while True:
                position, index, chain = waiting.get_nowait()
                stop_if_cancelled()
                if count := next(chain, 0):
                    waiting.put((position + count, index, chain))
                    with lock:
                        record(count)

    waiting: PriorityQueue[tuple[int, int, Iterator[int]]] = PriorityQueue()
    for index in range(len(chains)):
        waiting.put((0, index, steps(index)))
    try:
        with progress_bar(total, "Sampling", progress) as bar:
            in_workers(work, range(min(cores(), len(chains))))
    except KeyboardInterrupt:
        if finish is None or min(counts) < LEAST_DRAWS:
            raise
        raise CutShort(finish(first(min(counts)))) from None
    return first(draws) if finish is None else finish(first(draws))


def progress_bar(total: int, label: str, progress: bool | None) -> tqdm:
    disable = None if progress is None else not progress
    return tqdm(total=total, desc=label, leave=False, disable=disable)
