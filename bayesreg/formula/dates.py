"""Dates: as numbers they are days since 1970-01-01, and new rows keep the fit's time zone."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timezone, tzinfo

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.data.columns import is_numeric, label, with_columns, with_types
from bayesreg.data.spelling import is_missing_mark
from bayesreg.data.table import Table
from bayesreg.errors import InputError

# Each column of dates, and its time zone if it has one.
Zones = Mapping[str, str | None]
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def are_dates(values: object) -> bool:
    return isinstance(values, pd.Series) and values.dtype.kind == "M"


def days(dates: pd.Series) -> Floats:
    moments = dates.to_numpy("datetime64[us]")  # in UTC
    return (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def first_dates(table: Table, names: Sequence[str]) -> tuple[str | None, Floats | None]:
    """Return the first of these columns that holds dates or their ISO text, and its days."""
    dtypes = dict(table.frame.dtypes.items())
    for name in (name for name in names if dtypes[name].kind in "MO"):
        column = table.frame[name]
        if are_dates(column) or _ISO.match(str(column.iloc[0])):
            with suppress(InputError):
                return name, days(_parsed(column))
    return None, None


def zone_of(dates: pd.Series) -> str | None:
    """Return the zone as text that any machine can read: `Asia/Seoul` or `UTC+09:00`."""
    if (zone := dates.dt.tz) is None:
        return None
    offset = zone.utcoffset(None)  # which only a fixed offset has without a date
    return _key(str(zone)) if offset is None else str(timezone(offset))


def as_dates(table: Table, zones: Zones) -> Table:
    """Return the table with these columns as dates, because the model has them so."""
    columns = with_types(table.select(zones)).frame.items() if zones else ()
    return with_columns(table, {name: in_zone(values, zones[name]) for name, values in columns})


def in_zone(values: pd.Series, zone: str | tzinfo | None) -> pd.Series:
    """Return dates or ISO text as dates in this zone, where those without one are local times."""
    dates = _parsed(values)
    if zone == str(dates.dt.tz):
        return dates
    named = _key(zone) if isinstance(zone, str) else zone
    try:
        if zone is None or dates.dt.tz is None:
            return dates.dt.tz_localize(named, ambiguous="NaT", nonexistent="NaT")
        return dates.dt.tz_convert(named)
    except (KeyError, ValueError):
        raise InputError(
            f"The fit had {values.name!r} in the time zone {zone}, which cannot be looked up by "
            "name. Give the new rows as dates in that zone, or fit in one such as 'Europe/London'."
        ) from None


def _key(name: str) -> str:
    """dateutil calls a zone by its file, as in tzfile('/usr/share/zoneinfo/Asia/Seoul')."""
    return re.sub(r"^tzfile\('(?:.*zoneinfo/)?(\w.*)'\)$", r"\1", name)


def _parsed(values: pd.Series) -> pd.Series:
    if are_dates(values):
        return values
    text = values.astype(object).map(label, na_action="ignore")
    text = text.mask(text.map(is_missing_mark).astype(bool))
    try:
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce")
    except ValueError:
        raise InputError(f"The dates of {values.name!r} are in several time zones.") from None
    if (wrong := text.notna() & (dates.isna() | is_numeric(values.dtype))).any():
        raise InputError(
            f"{text[wrong].iloc[0]!r} stands for a date of {values.name!r}. Write it as 2020-12-31."
        )
    return dates
