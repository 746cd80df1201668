"""Dates written as text. They are read only where no other reading is possible."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bayesreg.data.spelling import Spelling, matches

_ISO = r"^\d{4}-\d\d?-\d\d?([ T].*)?$"
_SHORT_YEAR = r"\d\d?([-/.])(\d\d?|[A-Za-z]{3})\1\d\d"
_LONGEST = 40


def read_dates(spelling: Spelling) -> tuple[pd.Series | None, str]:
    """Return the dates, or None and the reason. Text that is not like dates needs no reason."""
    cells = spelling.cells.filter(~spelling.missing)
    samples = [str(cells[i]) for i in (0, len(cells) // 2, -1) if len(cells)]
    if samples and all(re.fullmatch(_SHORT_YEAR, text) for text in samples):
        return None, f"{samples[0]!r} does not show which part is the year"
    readings = [_parsed(spelling, form) for form in _formats(samples)]
    if not readings or 2 * (best := max(readings, key=pd.Series.count)).count() <= len(cells):
        return None, ""
    text = spelling.cells.to_pandas().mask(spelling.missing)
    if len(others := text[best.isna()].dropna()):
        return None, f"{others.iloc[0]!r} is not a date in the spelling of the others"
    for rival in readings:
        if rival.count() == len(cells) and len(differing := text[rival != best].dropna()):
            return None, f"{differing.iloc[0]!r} may have the day or the month first"
    return best, ""


def _formats(samples: list[str]) -> list[str]:
    """Return the formats that pandas sees in the samples, if they have a day and a whole year."""
    with warnings.catch_warnings():
        # Only this one: partitions are read in threads, which may leave a filter in place.
        warnings.filterwarnings("ignore", "Parsing dates in", UserWarning)
        guesses = {
            "ISO8601" if re.match(_ISO, text) else guess_datetime_format(text, day_first) or ""
            for text in samples
            for day_first in (False, True)
            if len(text) <= _LONGEST and re.search(r"\d{4}", text) and not text.isdecimal()
        }
    # Nobody writes year, day, month.
    return sorted(form for form in guesses if re.search("ISO|%Y.*%[mbB].*%d|%d.*%Y", form))


def _parsed(spelling: Spelling, form: str) -> pd.Series:
    """Return NaT for a cell in another format. pandas alone would take `today` and `2020`."""
    is_date = matches(spelling.cells, _ISO if form == "ISO8601" else r"\d")
    text = spelling.cells.to_pandas().where(is_date)
    offsets = text.str.extract(r":\d\d(?:\.\d+)? ?(Z|UTC|[-+][\d:]+)$")[0][is_date]
    several_zones = offsets.nunique(dropna=False) > 1
    return pd.to_datetime(text, format=form, errors="coerce", utc=several_zones)
