"""Levels that are probably one level, typed in two ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def near_duplicates(levels: Iterable[str]) -> list[str]:
    """Return the levels that differ from another only in case, spacing, width or punctuation."""
    groups = defaultdict(list)
    for level in levels:
        groups[_plain(level)].append(level)
    return [level for group in groups.values() if len(group) > 1 for level in group]


def _plain(level: str) -> str:
    text = unicodedata.normalize("NFKC", level).strip().rstrip(".,;:\N{IDEOGRAPHIC FULL STOP}")
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text)
    text = " ".join(re.sub(r"(?<=[^\W\d])[-_](?=[^\W\d])", " ", text).split())
    # In a short code, such as the genotypes AA and Aa, case carries meaning.
    return text.casefold() if len(text) > 2 else text
