"""The text on a plot: fonts for the user's names, and the ticks with their labels."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import dates, font_manager
from matplotlib.path import Path
from matplotlib.textpath import TextPath, text_to_path

from ...summaries import Array

PIXELS_PER_INCH = 100  # CSS pixels, the unit of every length in a plot
FONTS = (
    "DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "PingFang SC",
    "Hiragino Sans GB", "Microsoft YaHei", "SimHei", "WenQuanYi Zen Hei", "Arial Unicode MS",
)  # fmt: skip


@lru_cache(256)
def _families(text: str) -> tuple[str, ...] | None:
    """Installed fonts that between them have every character; None if there are none such."""
    lacking = {ord(character) for character in text if not " " <= character <= "~"}
    families = [FONTS[0]]
    installed = {font.name for font in font_manager.fontManager.ttflist} if lacking else set()
    for family in (family for family in FONTS if family in installed):
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        if found := {point for point in lacking if font.get_char_index(point)}:
            lacking = lacking - found
            families = [*families, family]
    return None if lacking else tuple(dict.fromkeys(families))


def length(text: str, size: float, weight: str = "normal") -> float:
    """In pixels, for a size in points."""
    return sum(_advance(character, weight) for character in text) * size * PIXELS_PER_INCH / 72


def legible(text: str, otherwise: str, room: float, size: float, weight: str = "normal") -> dict[str, Any]:
    """Text properties for a user's name. Empty boxes would say less than a plain word does.

    One that is too long loses its middle, since names often differ only at the end.
    """
    families = _families(text) or ()
    whole = text = text if families else otherwise
    kept = min(len(whole), int(room))
    while kept and length(text, size, weight) > room:
        kept -= 1
        text = f"{whole[: kept - kept // 2]}…{whole[len(whole) - kept // 2 :]}"
    weight = weight if len(families) < 2 else "normal"  # the other fonts may have no bold
    return {"text": text, "family": list(families or FONTS[:1]), "size": size, "weight": weight, "parse_math": False}


def ticks(low: float, high: float, most: int) -> tuple[Array, list[str]]:
    """Round positions with their labels: at most about so many, but never fewer than three."""
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    steps = [unit * factor for factor in (10, 5, 2, 1, 0.5)]
    spaced = [np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step for step in steps]
    fitting = max(sum(len(positions) <= most for positions in spaced) - 1, 0)
    chosen = next(index for index in range(fitting, len(steps)) if len(spaced[index]) >= 3)
    return spaced[chosen], _tick_labels(spaced[chosen], steps[chosen])


def date_ticks(origin: np.datetime64, low: float, high: float, most: int) -> tuple[Array, list[str]]:
    """For days counted from the origin."""
    start = dates.date2num(origin)
    locator = dates.AutoDateLocator(minticks=2, maxticks=max(most, 5))
    positions = np.asarray(locator.tick_values(*dates.num2date([start + low, start + high])))
    positions = positions[(positions >= start + low) & (positions <= start + high)]
    step = np.diff(positions).min(initial=high - low)
    style = "%Y" if step > 360 else "%Y-%m" if step > 27 else "%Y-%m-%d" if step > 0.9 else "%m-%d %H:%M"
    return positions - start, [date.strftime(style) for date in dates.num2date(positions)]


def _tick_labels(positions: Array, step: float) -> list[str]:
    """With k, M and B where they would be long."""
    size = np.abs(positions).max()
    scale = 1.0
    suffix = ""
    for power, letter in ((1e3, "k"), (1e6, "M"), (1e9, "B")):
        if size >= max(power, 1e4) and step >= power / 10:
            scale = power
            suffix = letter
    decimals = -math.floor(math.log10(step / scale) + 1e-9)
    if 1e-4 < size < 1e13:
        style = f"{',' * bool(size >= 1e4)}.{max(decimals, 0)}f"
    else:
        scale = 1.0
        suffix = ""
        style = f".{math.floor(math.log10(size)) - math.floor(math.log10(step))}e"
    labels = (re.sub(r"e\+?(-?)0?", r"e\1", format(value / scale, style)) + suffix for value in positions)
    return [label.replace("-", "−") if value else "0" for value, label in zip(positions, labels, strict=True)]


def _font(weight: Any) -> font_manager.FontProperties:
    return font_manager.FontProperties(family=[FONTS[0]], weight=weight, size=100)


@lru_cache(1024)
def _advance(character: str, weight: str) -> float:
    """Its width at size 1. What our own font lacks is taken to be square, as Chinese is."""
    if _families(character) != FONTS[:1]:
        return 1.0
    measure = text_to_path.get_text_width_height_descent
    between, without = (measure(text, _font(weight), False)[0] for text in (f"|{character}|", "||"))
    return (between - without) / 100


@lru_cache(256)
def _glyph(character: str, weight: str) -> tuple[Array, Array, float]:
    """Its outline's vertices and codes, and its width, at size 1."""
    if character == " ":
        return np.zeros((0, 2)), np.zeros(0, Path.code_type), _advance(character, weight)
    shape = TextPath((0, 0), character, size=1, prop=_font(weight))
    return np.asarray(shape.vertices), np.asarray(shape.codes), _advance(character, weight)


def can_outline(text: str) -> bool:
    return bool(re.fullmatch("[ -~−]+", text))


def outline(text: str, before: float, weight: str = "normal") -> Path:
    """Plain text at size 1 as a shape, which draws many times faster. A share `before` of it lies left of 0."""
    vertices, codes, widths = zip(*(_glyph(character, weight) for character in text), strict=True)
    starts = np.cumsum([0, *widths[:-1]]) - before * sum(widths)
    joined = np.concatenate(vertices)
    joined[:, 0] += np.repeat(starts, list(map(len, codes)))
    return Path(joined, np.concatenate(codes))
