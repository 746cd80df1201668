"""A Dask frame or a folder of Parquet files, as partitions that work is mapped over."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial, reduce
from glob import glob
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from bayesreg.data.parquet import CHUNK_CELLS, ParquetFile, Unreadable, parquet_files
from bayesreg.data.table import Table, text_names
from bayesreg.errors import InputError
from bayesreg.threads import serial_blas

# Takes the chunks of one partition, and the partition's number.
Work = Callable[[Iterator[Table], Any], Any]
Merge = Callable[[list[Any]], Any]
_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class Partitions:
    """Either `files` or a Dask `frame`. `header` has the columns and their types, and no rows."""

    header: pd.DataFrame
    files: Sequence[ParquetFile] = ()
    frame: Any = None

    @classmethod
    def of(cls, data: Any) -> "Partitions":
        if isinstance(data, str | os.PathLike):
            if find_spec("dask") is None:
                raise InputError("A folder is read with Dask: pip install 'bayesreg[dask]'.")
            files = parquet_files(Path(os.path.expanduser(data)))
            return cls(files[0].header(), files)
        if not hasattr(data, "columns"):
            raise InputError(
                "A formula needs named columns. For a Dask array, use Model.from_arrays(X, y)."
            )
        frame = _with_objects_kept(data)
        return cls(text_names(frame._meta), frame=frame)

    def __len__(self) -> int:
        return len(self.files) or self.frame.npartitions

    @property
    def columns(self) -> list[str]:
        return self.header.columns.tolist()

    def map(self, work: Work, columns: list[str]) -> list[Any]:
        """Return a task for each partition, which reads only these columns."""
        from dask import delayed

        # In a partial, the arguments are closed to Dask, which would take dataclasses apart.
        if self.files:
            return [
                delayed(partial(_on_file, work, file, columns, i))()
                for i, file in enumerate(self.files)
            ]
        # A full optimisation would fuse partitions, and differently for each choice of columns.
        parts = self._select(columns).simplify().to_delayed(optimize_graph=False)
        return [delayed(partial(_on_frame, work, i))(part) for i, part in enumerate(parts)]

    def map_frame(self, work: Work, columns: list[str], empty: Any) -> Any:
        """Return a lazy Dask frame like `empty`, which Dask knows to line up with this one.

        Dask may fuse the partitions, so `work` is given no number.
        """
        on_frame = partial(_on_frame, work, None)
        return self._select(columns).map_partitions(on_frame, meta=empty, enforce_metadata=False)

    def _select(self, columns: list[str]) -> Any:
        labels = dict(zip(self.columns, self.frame.columns, strict=True))
        return self.frame[[labels[name] for name in columns or self.columns[:1]]]

    def reduce(
        self, work: Work, columns: list[str], merge: Merge, within: Merge | None = None
    ) -> Any:
        """Merge all that `work` yields up a fixed tree, so that timing cannot change a digit.

        A partition's own results may be merged by another function. With no result, it is None.
        """
        from dask import delayed

        tasks = self.map(partial(_running_total, work, within or merge), columns)
        step = partial(_merged, merge)
        while len(tasks) > 1:
            tasks = [delayed(step)(tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        return self.compute(tasks)[0]

    def compute(self, tasks: list[Any]) -> list[Any]:
        """Run on the current `distributed.Client` if there is one, else on local threads."""
        try:
            with serial_blas():
                return _computed(tasks)
        except InputError as error:
            raise InputError(str(error)) from None  # A cluster would add its own traceback.
        except (OSError, ValueError, EOFError):
            self._name_unreadable_file()
            raise

    def _name_unreadable_file(self) -> None:
        """Read the files to find the one that Dask's Parquet reader failed on and did not name."""
        for step in [] if self.frame is None else self.frame.expr.walk():
            if type(step).__name__.startswith("ReadParquet"):
                patterns = step.path if isinstance(step.path, list | tuple) else [step.path]
                paths = (Path(path) for pattern in patterns for path in glob(os.fspath(pattern)))
                for file in chain.from_iterable(map(parquet_files, paths)):
                    deque(file.tables(file.header().columns.tolist()), maxlen=0)


def _computed(tasks: list[Any]) -> list[Any]:
    """Return the results. A terminal is shown the progress."""
    import dask
    from tqdm.dask import TqdmCallback

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None or not sys.stderr.isatty():
        with TqdmCallback(desc="Reading the partitions", leave=False, disable=None):
            return list(dask.compute(*tasks))
    from distributed import progress

    with redirect_stdout(sys.stderr):
        progress(futures := client.compute(tasks), notebook=False)
    return list(client.gather(futures))


def _running_total(work: Work, merge: Merge, chunks: Iterator[Table], number: int) -> Any:
    return reduce(lambda total, part: _merged(merge, [total, part]), work(chunks, number), None)


def _merged(merge: Merge, parts: list[Any]) -> Any:
    found = [part for part in parts if part is not None]
    return merge(found) if len(found) > 1 else next(iter(found), None)


def _with_objects_kept(frame: Any) -> Any:
    """Undo Dask's turning of all objects into text, by which whole Decimals would become labels."""
    import dask.dataframe as dd

    expression = frame.expr
    for step in frame.expr.walk():
        if type(step).__name__ == "FromPandas":
            source = step.frame
            kept = step.substitute_parameters({"pyarrow_strings_enabled": False})
        elif type(step).__name__ == "ArrowStringConversion":
            source, kept = step.frame._meta, step.frame
        else:
            continue
        columns = pd.DataFrame(source.head(1000)).items()
        if any(values.dtype == object and infer_dtype(values) != "string" for _, values in columns):
            expression = expression.substitute(step, kept)
    return frame if expression is frame.expr else dd.dask_expr.new_collection(expression)


def _on_file(work: Work, file: ParquetFile, columns: list[str], number: int) -> Any:
    return _run(work, file.tables(columns), number, str(file.path))


def _on_frame(work: Work, number: int | None, frame: pd.DataFrame) -> Any:
    table, size = Table(text_names(frame)), CHUNK_CELLS // (frame.shape[1] + 4)
    chunks = (table.take(slice(start, start + size)) for start in range(0, len(table), size))
    return _run(work, chunks, number, "a partition" if number is None else f"partition {number}")


def _run(work: Work, chunks: Iterator[Table], number: int | None, name: str) -> Any:
    try:
        return work(chunks, number)
    except Unreadable:
        raise
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None
