"""Numbers cut to a few significant digits, so that they can be typed and the file stays small."""

from decimal import ROUND_CEILING, Context


def rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def rounded_up(value: float, digits: int) -> float:
    return float(Context(prec=digits, rounding=ROUND_CEILING).create_decimal(value))
