"""The steps of a column of times, for `ar1`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.data.columns import floats, label
from bayesreg.errors import InputError
from bayesreg.formula.dates import are_dates

# Months as decimal years are often rounded, so a time may be this share of a step off its own.
_SLACK = 0.1
_DAY = 86_400


@dataclass(frozen=True)
class Clock:
    """Step k is at `origin + k step`, in a number's own unit, or for dates in this `unit`."""

    origin: float
    step: float
    unit: str = ""  # "second" or "month"

    @classmethod
    def of(cls, times: pd.Series) -> "Clock":
        """The step is the largest of which every gap is a multiple."""
        unit = ""
        if are_dates(times):
            days = times.dt.day.nunique() == 1 or times.dt.is_month_end.all()
            unit = "month" if days and times.dt.time.nunique() == 1 else "second"
        if len(distinct := np.unique(_in_unit(times, unit))) < 3:
            raise InputError(f"ar1 needs three or more times, and {times.name!r} has fewer.")
        gaps = np.diff(distinct)
        step = np.ptp(distinct) / np.round(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).sum()
        if not (gaps % 1).any():
            step = np.gcd.reduce(gaps.astype(np.int64))
        return cls(float(distinct[0]), float(step), unit)

    def steps(self, times: pd.Series) -> Ints:
        """A missing time has step 0."""
        exact = (_in_unit(times, self.unit) - self.origin) / self.step
        exact = np.nan_to_num(exact, posinf=0, neginf=0)
        if (off := np.abs(exact - exact.round()) > _SLACK).any():
            raise InputError(
                f"ar1 needs times at whole steps, and {times.name} = {times[off].iloc[0]} is "
                f"between two steps of {self}. Round the times, or for a smooth trend use s()."
            )
        return exact.round().astype(np.int64)

    def __str__(self) -> str:
        in_days = self.unit == "second" and not self.step % _DAY
        count, unit = (self.step / _DAY, "day") if in_days else (self.step, self.unit)
        return f"{count:g} {unit}{'s' if count != 1 else ''}" if unit else f"{count:g}"


def labels(times: pd.Series) -> list[str]:
    return times.astype(str).tolist() if are_dates(times) else list(map(label, times))


def _in_unit(times: pd.Series, unit: str) -> Floats:
    """Dates count by the local clock, on which a day always has 24 hours."""
    if unit == "month":
        return floats(times.dt.year) * 12 + floats(times.dt.month)
    if unit:
        return floats((times.dt.tz_localize(None) - pd.Timestamp(0)).dt.total_seconds())
    return floats(times)
