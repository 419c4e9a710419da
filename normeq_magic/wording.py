"""Numbers and names as they are written in messages and tables."""

import math
from collections.abc import Iterable

BLANK = "–"


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    """At least `digits` significant digits, with thousands separators: -19,153 and 0.0929."""
    if math.isnan(value):
        return BLANK
    sign = "+" if signed else ""
    if math.isinf(value):
        return f"{value:{sign}}".replace("inf", "∞")
    if value == 0:
        return "0"
    scientific = f"{value:{sign}.{digits - 1}e}"
    mantissa, _, power = scientific.partition("e")
    exponent = int(power)
    if not -6 <= exponent < 13:
        return f"{mantissa}e{exponent}"
    return f"{value:{sign},.{max(0, digits - 1 - exponent)}f}"


def brief(value: float, digits: int = 3, signed: bool = False) -> str:
    """As `number`, but short enough for a crowded table: 9.83B, 454M and 4.47e-6."""
    size = abs(value)
    if 1e6 <= size < 1e12:
        return number(value / 1e9, digits, signed) + "B" if size >= 1e9 else number(value / 1e6, digits, signed) + "M"
    if 0 < size < 1e-5:
        return f"{value:{'+' * signed}.{digits - 1}e}".replace("e-0", "e-")
    return number(value, digits, signed)


def trimmed(value: float, digits: int = 4) -> str:
    """As `number`, without trailing zeros: for constants such as the 2 in `2 × a`."""
    mantissa, e, power = number(value, digits).partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + power


def rounded(value: float, digits: int = 3) -> str:
    """As `trimmed`, with no more digits before the point either: 272,000 for a figure that is rough."""
    return trimmed(float(f"{value:.{digits}g}"), digits)


def contrasted(before: float, after: float) -> str:
    """Two numbers, with enough digits to tell them apart."""
    digits = next((d for d in range(3, 9) if number(before, d) != number(after, d)), 3)
    return f"from {number(before, digits)} to {number(after, digits)}"


def goes(before: float, after: float) -> str:
    """What becomes of a figure, where a change beyond its third digit is none."""
    if rounded(before) == rounded(after):
        return f"stays at {number(after) if number(before) == number(after) else rounded(after)}"
    return f"goes from {number(before)} to {number(after)}"


def percent(share: float) -> str:
    size = abs(share)
    if 0.9 < size < 1 and round(share, 6) == share:  # an interval's level, such as 97.5%
        return f"{100 * share:g}%"
    if 0 < size < 0.0005:
        return "under 0.1%"
    if 0.9995 <= size < 1:
        return "over 99.9%"
    decimals = 1 if 0 < size < 0.0995 or 0.995 <= size < 1 else 0
    return f"{100 * share:,.{decimals}f}%"


def p_value(value: float) -> str:
    if math.isnan(value):
        return BLANK
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def p_phrase(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def r_squared(value: float) -> str:
    """Three decimals, and more where that would round an imperfect fit to 1."""
    if not value > -10:
        return number(value)
    decimals = next((d for d in range(3, 10) if round(value, d) < 1), 3)
    return f"{round(value, decimals) + 0:.{decimals}f}"


def count(how_many: int, noun: str, plural: str = "") -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def code(text: object) -> str:
    """Mark a name or expression as code, the way Markdown does."""
    text = str(text)
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def listing(items: Iterable[str], most: int = 6, joiner: str = "and") -> str:
    items = list(items)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}"


def names(items: Iterable[object], most: int = 6) -> str:
    return listing(map(code, items), most)
