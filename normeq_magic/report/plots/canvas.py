"""A sheet of panels with a fixed layout and look, whatever the user's matplotlib settings."""

import io
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from PIL import Image

from ...diagnostics.density import Axis, Density
from ...summaries import Array

INK, FAINT, BLUE, ORANGE, BAND = "#30343b", "#a9afb8", "#2f6fb8", "#d9730d", "#dbe4ef"
_WIDTH, _PANEL_HEIGHT, _SHARPNESS = 780, 236, 1.6  # CSS pixels, and device pixels to each
_MARGINS = (63, 8, 40, 26)  # left, right, bottom, top
_MOST_DOTS = 4000
_CELL = 3.5  # CSS pixels
_DENSITY = LinearSegmentedColormap.from_list("density", ["#cfdff2", BLUE, "#10294a"])
_FONTS = (
    "DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "PingFang SC",
    "Hiragino Sans GB", "Microsoft YaHei", "SimHei", "WenQuanYi Zen Hei", "Arial Unicode MS",
)  # fmt: skip
STYLE: Any = {
    "text.usetex": False, "text.parse_math": False, "text.color": INK, "font.family": _FONTS[0], "font.size": 8,
    "axes.facecolor": "white", "axes.edgecolor": FAINT, "axes.grid": False, "axes.linewidth": 0.8,
    "axes.spines.top": False, "axes.spines.right": False, "axes.spines.left": True, "axes.spines.bottom": True,
    "axes.labelcolor": INK, "axes.labelsize": 8, "xtick.labelsize": 7.5, "ytick.labelsize": 7.5,
    "xtick.color": FAINT, "ytick.color": FAINT, "xtick.labelcolor": INK, "ytick.labelcolor": INK,
    "figure.autolayout": False, "figure.constrained_layout.use": False, "lines.linewidth": 1.4,
}  # fmt: skip


def styled() -> Any:
    return matplotlib.rc_context(STYLE)


class Sheet(Figure):
    """Shows itself in a notebook without pyplot."""

    @classmethod
    def of(cls, count: int) -> tuple["Sheet", list["Panel"]]:
        across = 2 if count == 4 else min(count, 3)
        down, width = -(-count // across), _WIDTH if count > 1 else _WIDTH // 2
        sheet = cls(figsize=(width / 100, down * _PANEL_HEIGHT / 100), dpi=100 * _SHARPNESS, facecolor="white")
        FigureCanvasAgg(sheet)
        (left, right, bottom, top), cell, height, panels = _MARGINS, width / across, down * _PANEL_HEIGHT, []
        for row, column in (divmod(position, across) for position in range(count)):
            x, y = column * cell + left, (down - 1 - row) * _PANEL_HEIGHT + bottom
            box = (x / width, y / height, (cell - left - right) / width, (_PANEL_HEIGHT - bottom - top) / height)
            panels.append(Panel(sheet.add_axes(box), cell - left - right))
        return sheet, panels

    def png(self) -> tuple[bytes, int]:
        """The picture, and its width in CSS pixels. A palette keeps it small."""
        canvas, file = FigureCanvasAgg(self), io.BytesIO()
        with styled():
            canvas.draw()
        image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
        image = image.quantize(128, Image.Quantize.FASTOCTREE)
        image.putpalette([255 if value > 251 else value for value in image.getpalette() or ()])  # white stays white
        image.save(file, "png", compress_level=3)
        return file.getvalue(), round(self.get_figwidth() * 100)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        data, width = self.png()
        return data, {"width": width}


@lru_cache(256)
def _families(text: str) -> tuple[str, ...] | None:
    """Installed fonts that between them have every character; None if there are none such."""
    lacking, families = {ord(character) for character in text if not " " <= character <= "~"}, [_FONTS[0]]
    installed = {font.name for font in font_manager.fontManager.ttflist} if lacking else set()
    for family in (family for family in _FONTS if family in installed):
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        if found := {point for point in lacking if font.get_char_index(point)}:
            lacking, families = lacking - found, [*families, family]
    return None if lacking else tuple(dict.fromkeys(families))


def legible(text: str, otherwise: str, most: int = 34) -> dict[str, Any]:
    """Text properties for a user's name. Empty boxes would say less than a plain word does."""
    text = text if len(text) <= most else text[: most - 1] + "…"
    families = _families(text)
    return {"text": text if families else otherwise, "family": list(families or _FONTS[:1]), "parse_math": False}


def _ticks(low: float, high: float, most: int) -> tuple[Array, list[str]]:
    """Round positions with their labels: at most about so many, but never fewer than three."""
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    steps = [unit * factor for factor in (10, 5, 2, 1, 0.5)]
    spaced = [np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step for step in steps]
    fitting = max(sum(len(positions) <= most for positions in spaced) - 1, 0)
    chosen = next(index for index in range(fitting, len(steps)) if len(spaced[index]) >= 3)
    return spaced[chosen], _tick_labels(spaced[chosen], steps[chosen])


def _tick_labels(positions: Array, step: float) -> list[str]:
    """With k, M and B where they would be long."""
    size, scale, suffix = np.abs(positions).max(), 1.0, ""
    for power, letter in ((1e3, "k"), (1e6, "M"), (1e9, "B")):
        if size >= max(power, 1e4) and step >= power / 10:
            scale, suffix = power, letter
    decimals = -math.floor(math.log10(step / scale) + 1e-9)
    if 1e-4 < size < 1e13:
        style = f"{',' * bool(size >= 1e4)}.{max(decimals, 0)}f"
    else:
        scale, suffix, style = 1.0, "", f".{math.floor(math.log10(size)) - math.floor(math.log10(step))}e"
    labels = (re.sub(r"e\+?(-?)0?", r"e\1", format(value / scale, style)) + suffix for value in positions)
    return [label.replace("-", "−") if value else "0" for value, label in zip(positions, labels, strict=True)]


class Panel:
    def __init__(self, axes: Axes, width: float) -> None:
        self.axes, self.width = axes, width
        self.limits: list[tuple[float, float]] = []

    def frame(self, title: str, x: Array, y: Array, x_name: tuple[str, str], y_name: tuple[str, str]) -> None:
        """Limits that hold these values. Each name comes with a plain word to stand in for it."""
        axes, left_edge = self.axes, -(_MARGINS[0] - 17) / self.width
        axes.set_title(title, loc="left", y=1.0, pad=6, fontsize=9, fontweight="bold", color=INK)
        for axis, values, name, most in ((axes.xaxis, x, x_name, int(self.width / 42)), (axes.yaxis, y, y_name, 6)):
            finite = values[np.isfinite(values)]
            low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
            margin = 0.05 * (high - low) if high - low > 1e-13 * abs(high) else 0.1 * abs(high) or 1.0
            self.limits.append((low - margin, high + margin))
            positions, labels = _ticks(*self.limits[-1], most)
            crowded = axis is axes.xaxis and sum(map(len, labels)) * 8 > self.width
            thinned = slice(None, None, 2 if crowded else 1)
            axis.set_ticks(positions[thinned], labels[thinned])
            axis.label.set(**legible(*name))
        axes.set(xlim=self.limits[0], ylim=self.limits[1])
        axes.xaxis.set_label_coords(0.5, -0.125)
        axes.yaxis.set_label_coords(left_edge, 0.5)

    def line(self, x: Any, y: Any, colour: str = ORANGE, **style: Any) -> None:
        self.axes.plot(x, y, color=colour, scalex=False, scaley=False, **style)

    def level(self, y: float) -> None:
        self.line(self.limits[0], [y, y], FAINT, linewidth=0.8)

    def band(self, x: Array, low: Array, high: Array) -> None:
        self.axes.fill(np.concatenate([x, x[::-1]]), np.concatenate([low, high[::-1]]), color=BAND, linewidth=0)

    def dots(self, x: Array, y: Array, crowd: int | None = None) -> None:
        crowd = crowd or len(x)
        size, alpha = (4, 0.8) if crowd < 150 else (3, 0.55) if crowd < 1000 else (2.2, 0.4)
        self.line(x, y, BLUE, linestyle="", marker="o", markersize=size, markeredgewidth=0, alpha=alpha)

    def cloud(self, x: Array, y: Array, even: int, density: Density | None = None) -> None:
        """Dots, or for many rows their density with dots where it is thin. By default, that of the first `even`."""
        if len(x) <= _MOST_DOTS and density is None:
            return self.dots(x, y)
        shown = np.isfinite(x) & np.isfinite(y)
        x, y, even = x[shown], y[shown], int(shown[:even].sum())
        sizes = int(self.width / _CELL), int((_PANEL_HEIGHT - sum(_MARGINS[2:])) / _CELL)
        across, up = (Axis.between(*limits, size) for limits, size in zip(self.limits, sizes, strict=True))
        least = 1 if density else 2  # a lone row gets a dot instead, if it is among these
        density = density.coarsened(across.step, up.step) if density else Density.of(x[:even], y[:even], across, up)
        if density.counts.any():
            rows, columns = (np.flatnonzero(density.counts.any(axis=axis)) for axis in (1, 0))
            counts = density.counts[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            colours = _DENSITY(((counts - 1).clip(0) / counts.max()) ** 0.4)
            colours[counts < least] = 1
            edges = density.across.edges[columns[0] : columns[-1] + 2], density.up.edges[rows[0] : rows[-1] + 2]
            self.axes.pcolorfast(*edges, colours, zorder=0)
            self.axes.set(xlim=self.limits[0], ylim=self.limits[1])
        thin = density.at(x, y) < 2
        self.dots(x[thin], y[thin], _MOST_DOTS)

    def tags(self, x: Sequence[float], y: Sequence[float], labels: Sequence[Any]) -> None:
        """Each label on a side of its point where it covers neither another label nor another of these points."""
        (left, right), (bottom, top) = self.limits
        points = [((a - left) / (right - left), (b - bottom) / (top - bottom)) for a, b in zip(x, y, strict=True)]
        taken = [(across, across, up) for across, up in points]
        for x_value, y_value, (across, up), label in zip(x, y, points, labels, strict=True):
            text = legible(str(label).removesuffix(" 00:00:00"), "", 16)
            gap, length = 4 / self.width, 6.5 * len(text["text"]) / self.width
            for side, align in ((1, "left"), (-1, "right")):
                start, stop = sorted([across + side * gap, across + side * (gap + length)])
                clear = all(b < start or a > stop or abs(up - height) > 0.05 for a, b, height in taken)
                if clear and start > 0 and stop < 1.02:
                    taken.append((start, stop, up))
                    place = x_value + side * gap * (right - left)
                    self.axes.text(place, y_value, text.pop("text"), fontsize=7, ha=align, va="center", **text)
                    break
