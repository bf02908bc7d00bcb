"""How numbers are written."""

import math
from collections.abc import Sequence


def number(value: float | None, digits: int = 4) -> str:
    """A number to `digits` significant digits; a dash where there is none."""
    if value is None:
        return "-"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def to_precision(values: Sequence[float], width: float, signed: bool = False) -> list[str]:
    """Numbers rounded to the two digits of half of `width` that an interval supports."""
    sign = "+" if signed else ""
    if not 0 < width < math.inf:
        return [f"{value:{sign}.4g}" for value in values]
    decimals = 1 - math.floor(math.log10(width / 2))
    if not -9 <= decimals <= 9:
        digits = min(15, max(2, decimals + math.ceil(math.log10(max(width, *map(abs, values))))))
        return [f"{value:{sign}.{digits}g}" for value in values]
    places = (_showing_its_side(value, decimals, width) for value in values)
    return [f"{round(value, own) + 0.0:{sign},.{max(own, 0)}f}" for value, own in zip(values, places, strict=True)]


def _showing_its_side(value: float, decimals: int, width: float) -> int:
    """A number near 0 keeps its first digit, unless it is a rounding error."""
    if round(value, decimals) or abs(value) < 1e-9 * width:
        return decimals
    return -math.floor(math.log10(abs(value)))


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def p_value(value: float | None) -> str:
    return "< 0.0001" if value is not None and value < 1e-4 else number(value, 2)


def p_equals(value: float) -> str:
    return f"p {text}" if (text := p_value(value))[0] == "<" else f"p = {text}"
