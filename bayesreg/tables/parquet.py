"""A folder of Parquet files, each read in batches so that its size does not matter."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bayesreg.errors import InputError, listing
from bayesreg.tables.files import PARQUET
from bayesreg.tables.table import Table, text_names

CHUNK_CELLS = 2**21
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ParquetFile:
    """`keys` has the columns that the folders above it stand for, as in `region=north/`."""

    path: Path
    keys: dict[str, str | None]

    def header(self) -> pd.DataFrame:
        """The columns and their types, with no rows."""
        with self._open() as file:
            return self._frame(file.schema_arrow.empty_table(), list(self.keys))

    def tables(self, columns: list[str]) -> Iterator[Table]:
        with self._open() as file:
            stored = [name for name in columns if name not in self.keys]
            if absent := set(stored) - set(file.schema_arrow.names):
                raise InputError(f"There is no column {listing(sorted(absent))}.")
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            labelled = any(isinstance(name, str) for name in index)
            size, start = CHUNK_CELLS // (len(columns) + 4), 0
            read = stored or file.schema_arrow.names[:1]
            for batch in file.iter_batches(size, None, read, False, use_pandas_metadata=True):
                frame = self._frame(batch, columns)
                if not labelled:
                    frame.index = pd.RangeIndex(start, start := start + len(frame))
                yield Table(frame, labelled=labelled)

    def _frame(self, batch: pa.RecordBatch | pa.Table, columns: list[str]) -> pd.DataFrame:
        frame = text_names(batch.to_pandas(use_threads=False))
        for name in self.keys.keys() & columns:
            frame[name] = pd.Series(self.keys[name], frame.index, dtype="string")
        return frame

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            options = {"buffer_size": 2**16, "pre_buffer": False}
            with pq.ParquetFile(self.path, page_checksum_verification=True, **options) as file:
                yield file
        except (OSError, pa.ArrowException) as error:
            raise Unreadable(
                f"{self.path} cannot be read as Parquet: {str(error).strip().rstrip('.')}. "
                "Restore it, or move it out of the folder."
            ) from None


class Unreadable(InputError):
    """A file is damaged or gone. The message names it."""


def parquet_files(folder: Path) -> list[ParquetFile]:
    """The files at any depth, but not those whose names start with `_` or `.`."""
    folder = folder.absolute()  # Workers do not share our working directory.
    try:
        paths = sorted(_files_under(folder))
    except OSError as error:
        raise Unreadable(f"{error.filename} cannot be read: {error.strerror}.") from None
    # Some programs give their files no suffix. Beside those that have one, a README is no table.
    paths = [path for path in paths if path.suffix.lower() in PARQUET] or paths
    if not paths:
        raise InputError(f"The folder {folder} holds no Parquet files.")
    return [ParquetFile(path, _keys(path.relative_to(folder))) for path in paths]


def _files_under(folder: Path) -> Iterator[Path]:
    # Not rglob, which passes over a folder that it cannot open, or that is a link.
    for path in folder.iterdir():
        if not path.name.startswith(("_", ".")):
            yield from _files_under(path) if path.is_dir() else [path]


def _keys(relative: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in relative.parent.parts if "=" in part)
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}
