"""Dates: as numbers they are days since 1970-01-01, and new rows keep the fit's time zone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.tables.columns import is_numeric, label, settle, with_columns
from bayesreg.tables.spelling import is_missing_mark
from bayesreg.tables.table import Table

# Each column of dates, and its time zone if it has one.
Zones = Mapping[str, str | None]


def are_dates(values: object) -> bool:
    return isinstance(values, pd.Series) and values.dtype.kind == "M"


def days(dates: pd.Series) -> Floats:
    moments = dates.to_numpy("datetime64[us]")  # in UTC
    return (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def zone_of(dates: pd.Series) -> str | None:
    return None if dates.dt.tz is None else str(dates.dt.tz)


def as_dates(table: Table, zones: Zones) -> Table:
    """Return the table with these columns as dates, because the model has them so."""
    columns = settle(table.select(zones)).frame.items() if zones else ()
    return with_columns(table, {name: in_zone(values, zones[name]) for name, values in columns})


def in_zone(values: pd.Series, zone: str | None) -> pd.Series:
    """Return dates or ISO text as dates in this zone, where those without one are local times."""
    dates = _parsed(values)
    if zone is None or dates.dt.tz is None:
        return dates.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    return dates if zone_of(dates) == zone else dates.dt.tz_convert(zone)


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
