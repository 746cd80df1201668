"""A Parquet file or a folder of them, read whole, or in batches so that size does not matter."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bayesreg.data.table import Table
from bayesreg.data.typed import arrow_table, polars_table, reading
from bayesreg.errors import InputError, listing

PARQUET = (".parquet", ".pq", ".parq")
CHUNK_CELLS = 2**21
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
# What marks a table whose log says which of the files in its folder still count.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


class Unreadable(InputError):
    """A file is damaged or gone. The message names it."""


@dataclass(frozen=True)
class ParquetFile:
    """`keys` is one row, of the columns that the folders above it stand for: `region=north/`."""

    path: Path
    keys: pd.DataFrame

    def header(self) -> pd.DataFrame:
        """Return the columns and their types, with no rows."""
        with _open(self.path) as file:
            return _with_keys(arrow_table(file.schema_arrow.empty_table()), self.keys[:0]).frame

    def tables(self, columns: list[str]) -> Iterator[Table]:
        with _open(self.path) as file:
            stored = [name for name in columns if name not in self.keys]
            if absent := set(stored) - set(file.schema_arrow.names):
                raise InputError(f"There is no column {listing(sorted(absent))}.")
            keys = self.keys[self.keys.columns.intersection(columns)]
            size, start = CHUNK_CELLS // (len(columns) + 4), 0
            read = stored or file.schema_arrow.names[:1]
            for batch in file.iter_batches(size, None, read, False, use_pandas_metadata=True):
                table = arrow_table(pa.Table.from_batches([batch]))
                if not table.labelled:
                    table.frame.index = pd.RangeIndex(start, start := start + len(table))
                yield _with_keys(table, keys.loc[keys.index.repeat(len(table))])


def parquet_table(path: Path) -> Table:
    """Read a file, or all the files of a folder, into memory."""
    if path.is_file() and _has_unknown_type(path):
        with reading(path, "Parquet file", "polars"):
            import polars as pl

            return polars_table(pl.read_parquet(path, glob=False))
    files, parts = parquet_files(path), []
    for file in files:
        with _open(file.path) as source:
            parts.append(source.read())
    try:
        table = arrow_table(pa.concat_tables(parts, promote_options="permissive"))
    except pa.ArrowException as error:
        raise InputError(f"The files in {path} do not make one table: {error}.") from None
    keys = pd.concat([file.keys for file in files])
    table = _with_keys(table, keys.loc[keys.index.repeat([len(part) for part in parts])])
    if table.frame.shape[1] == 0:
        raise InputError(f"{path} holds no Parquet table.")
    return replace(table, labelled=not table.frame.index.equals(pd.RangeIndex(len(table))))


def parquet_files(path: Path) -> list[ParquetFile]:
    """Return the files at any depth in Dask's order, but not those that start with `_` or `.`.

    The search is ours because each library loses data in silence: pyarrow passes over a broken
    link, and fsspec, under Dask, over a linked folder. Neither keeps `zip=007` as text, and both
    refuse the folders that polars writes with a text key.
    """
    path = path.absolute()  # Workers do not share our working directory.
    try:
        if path.is_dir():
            _refuse_logged(next(x for x in (path, *path.parents) if "=" not in x.name))
        paths = sorted(_files_under(path), key=_natural_order)
    except OSError as error:
        raise Unreadable(f"{error.filename} cannot be read: {error.strerror}.") from None
    # Some programs give their files no suffix. Beside those that have one, a README is no table.
    paths = [file for file in paths if file.suffix.lower() in PARQUET] or paths
    if not paths:
        raise InputError(f"The folder {path} holds no Parquet files.")
    keys = pd.DataFrame([_keys(file.relative_to(path)) for file in paths], dtype="string")
    with _open(paths[0]) as first:
        keys = keys.assign(**{name: _typed(keys[name], first.schema_arrow) for name in keys})
    return [ParquetFile(file, keys[i : i + 1]) for i, file in enumerate(paths)]


def _has_unknown_type(path: Path) -> bool:
    """Return whether pyarrow refuses the whole file for one column, such as polars' Int128."""
    try:
        pq.read_schema(path)
    except (OSError, pa.ArrowException) as error:
        return isinstance(error, pa.ArrowNotImplementedError)
    return False


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    _refuse_logged(path)
    for child in path.iterdir():
        if not child.name.startswith(("_", ".")):
            yield from _files_under(child)


def _refuse_logged(folder: Path) -> None:
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{folder} is a table in the {kind} format: it has {log}. Its Parquet files also "
                f"hold rows that were deleted or replaced. Read it with a library for {kind}, and "
                "give the frame, or write that to a new folder."
            )


def _natural_order(path: Path) -> tuple[list[int | str], Path]:
    """Compare runs of digits as numbers, so that `part.2` comes before `part.10`."""
    runs = re.split(r"(\d+)", path.as_posix())
    return [int(run) if run.isdecimal() else run for run in runs], path


def _keys(relative: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in relative.parent.parts if "=" in part)
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}


def _typed(key: pd.Series, schema: pa.Schema) -> pd.Series:
    """Give a key the type of the column that was saved, as far as the files record it."""
    recorded = (schema.pandas_metadata or {}).get("columns", [])
    kind = next((column["pandas_type"] for column in recorded if column["name"] == key.name), None)
    if kind is None and key.name in schema.names:
        kind = str(schema.field(key.name).type)
    if kind == "bool":
        return key.str.lower().map({"true": True, "false": False}).astype("boolean")
    is_factor = kind is not None and kind.startswith(("categorical", "dictionary"))
    is_text = kind in ("unicode", "object", "string", "large_string", "string_view")
    if not is_text and not key.str.match(r"0\d").any():
        with suppress(ValueError):
            key = pd.to_numeric(key)
    return key.astype("category") if is_factor else key


def _with_keys(table: Table, keys: pd.DataFrame) -> Table:
    for name, values in keys.items():
        table.frame[name] = values.array
    return table


@contextmanager
def _open(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        options = {"buffer_size": 2**16, "pre_buffer": False}
        with pq.ParquetFile(path, page_checksum_verification=True, **options) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        cause = str(error).strip().rstrip(".")
        raise Unreadable(
            f"{path} cannot be read as Parquet: {cause}. Restore it, or leave it out."
        ) from None
